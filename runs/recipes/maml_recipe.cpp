#include <pullback/algos/maml/derived.h>
#include <pullback/algos/parts/limits.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/envs/batch/batch.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/recipes/maml_recipe.h>
#include <pullback/runs/recipes/memory_limit.h>

namespace pullback {

std::unique_ptr<Maml> MamlRecipe::make(const RunContext& context) const {
  MamlOptions options = options_;
  options.seed = context.seed;
  options.device = context.device;
  options.ranks = context.ranks;
  const Spec spec = context.environment.spec();
  const int64_t threads = context.threads != nullptr && spec.thread_safe ? context.threads->size() : 1;
  const int64_t environments =
      std::min(threads, options.tasks) * std::max(options.episodes, options.test_episodes);
  require_memory(bytes_needed(spec, options, threads) + bytes_for_envs(spec, environments),
                 context.concurrent_runs);
  auto maml = std::make_unique<Maml>(context.environment, options);
  maml->use_threads(context.threads);
  return maml;
}

std::unique_ptr<Maml> MamlRecipe::load(const std::filesystem::path& folder, const RunContext& context) const {
  std::unique_ptr<Maml> maml = make(context);
  load_learned(*maml, folder);
  return maml;
}

Evaluation MamlRecipe::evaluate(const std::filesystem::path& folder, const RunContext& context,
                                int64_t tasks) const {
  const AdaptationCurve curve =
      load(folder, context)->adaptation_curve(tasks, test_steps(options_), context.seed);
  const int64_t trained = options_.inner_steps;
  return {tasks,
          curve.returns[trained],
          curve.return_stds[trained],
          curve.lengths[trained],
          {{"return_after_steps", tensor(curve.returns)}}};
}

}  // namespace pullback
