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
  /// Without `steps`, it takes as many as `evaluate` does.
  Adaptation adapt(const std::filesystem::path& folder, const Setting& setting, const Task& task,
                   std::optional<int64_t> steps) const;

 private:
  std::unique_ptr<Maml> make(const Setting& setting) const;
  std::unique_ptr<Maml> load(const std::filesystem::path& folder, const Setting& setting) const;
  int64_t usual_steps() const { return std::max<int64_t>(options_.inner_steps, 3); }

  MamlOptions options_;
};

}  // namespace pullback
