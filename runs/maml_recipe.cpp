#include <pullback/engine/thread_pool.h>
#include <pullback/envs/batch/batch.h>
#include <pullback/runs/checkpoint.h>
#include <pullback/runs/maml_recipe.h>
#include <pullback/runs/memory_limit.h>

namespace pullback {

std::unique_ptr<Maml> MamlRecipe::make(const Setting& setting) const {
  MamlOptions options = options_;
  options.seed = setting.seed;
  options.device = setting.device;
  options.ranks = setting.ranks;
  const Spec spec = setting.environment.spec();
  const int64_t threads = setting.threads != nullptr ? setting.threads->size() : 1;
  const int64_t environments =
      std::min(threads, options.tasks) * std::max(options.episodes, options.test_episodes);
  require_memory(Maml::bytes_needed(spec, options, threads) + bytes_for_envs(spec, environments),
                 setting.concurrent_runs);
  auto maml = std::make_unique<Maml>(setting.environment, options);
  maml->use_threads(setting.threads);
  return maml;
}

std::unique_ptr<Maml> MamlRecipe::load(const std::filesystem::path& folder, const Setting& setting) const {
  std::unique_ptr<Maml> maml = make(setting);
  load_learned(folder, *maml);
  return maml;
}

Evaluation MamlRecipe::evaluate(const std::filesystem::path& folder, const Setting& setting,
                                int64_t tasks) const {
  const AdaptationCurve curve =
      load(folder, setting)->adaptation_curve(tasks, options_.test_steps(), setting.seed);
  const int64_t trained = options_.inner_steps;
  return {tasks,
          curve.returns[trained],
          curve.deviations[trained],
          curve.lengths[trained],
          {{"return_after_steps", tensor(curve.returns)}}};
}

}  // namespace pullback
