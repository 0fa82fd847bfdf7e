#pragma once

#include <pullback/algos/maml.h>
#include <pullback/runs/recipes/recipe.h>

namespace pullback {

class MamlRecipe final : public Recipe {
 public:
  std::vector<Option> declare() override { return options_.declare(); }
  std::unique_ptr<Practice> build(const RunContext& context) const override { return make(context); }
  /// Adapts to `tasks` held-out tasks. The mean return is that after as many steps as were trained.
  Evaluation evaluate(const std::filesystem::path& folder, const RunContext& context,
                      int64_t tasks) const override;
  std::unique_ptr<Maml> load(const std::filesystem::path& folder, const RunContext& context) const;

 private:
  std::unique_ptr<Maml> make(const RunContext& context) const;

  MamlOptions options_;
};

}  // namespace pullback
