#pragma once

#include <pullback/algos/maml.h>
#include <pullback/runs/algorithms.h>

namespace pullback {

class MamlRecipe final : public Recipe {
 public:
  std::vector<Option> declare() override { return options_.declare(); }
  std::unique_ptr<Practice> build(const Setting& setting) const override { return make(setting); }
  /// Adapts to `tasks` held-out tasks. The mean return is that after as many steps as were trained.
  Evaluation evaluate(const std::filesystem::path& folder, const Setting& setting,
                      int64_t tasks) const override;
  std::unique_ptr<Maml> load(const std::filesystem::path& folder, const Setting& setting) const;

 private:
  std::unique_ptr<Maml> make(const Setting& setting) const;

  MamlOptions options_;
};

}  // namespace pullback
