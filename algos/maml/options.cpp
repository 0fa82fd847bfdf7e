#include <pullback/algos/maml/baseline.h>
#include <pullback/algos/maml/derived.h>
#include <pullback/algos/maml/options.h>
#include <pullback/algos/maml/worker.h>
#include <pullback/algos/parts/limits.h>
#include <pullback/algos/parts/networks.h>
#include <pullback/algos/parts/option.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/envs/support/tasks.h>

namespace pullback {

std::vector<Option> MamlOptions::declare() {
  return {
      {"hidden", &hidden, "widths of the hidden layers", {1, 16384}},
      {"activation", Choice(&activation, kActivationNames), "activation of the hidden layers"},
      {"precision", Choice(&precision, kPrecisionNames),
       "what layers of 64 by 64 or more round their operands to"},
      {"initial_std", &initial_std,
       "a new policy's deviation of continuous actions, on a scale where the bounds are -1 and 1", kPositive},
      {"min_std", &min_std, "the least deviation, before or after adapting"},
      {"tasks", &tasks, "tasks in each iteration", {1, 1 << 16}},
      {"episodes",
       &episodes,
       "episodes of a task for each inner step, and again after the last",
       {1, 1 << 16}},
      {"held_out",
       &held_out,
       "the share of a Discrete task space, at its end, that training never sees",
       {0, 1, false, true}},
      {"gamma", &gamma, "discount", kFraction},
      {"lambda", &lambda, "how far advantages look ahead, from one step (0) to the whole episode (1)",
       kFraction},
      {"linear_baseline", &linear_baseline, "fit a baseline to each batch of episodes"},
      {"normalize_advantages", &normalize_advantages, "standardise advantages over each batch of episodes"},
      {"estimator", Choice(&estimator, kEstimatorNames), "how the meta-gradient sees an inner step"},
      {"inner_loss", Choice(&inner_loss, kInnerLossNames), "what an inner step minimises; ppo applies clip"},
      {"inner_steps",
       &inner_steps,
       "adaptation steps, each on fresh episodes; 0 is ordinary training on all tasks",
       {0, 200}},
      {"inner_epochs", &inner_epochs, "gradient steps on each inner step's episodes", {1, 50}},
      {"inner_lr", &inner_lr, "the rate of those gradient steps"},
      {"inner_max_norm", &inner_max_norm, "largest norm of an inner gradient; 0 is off"},
      {"score_weight", &score_weight, "emaml: weight of the term for exploration; 1 is exact"},
      {"outer", Choice(&outer, kOuterStepNames),
       "the outer step: PPO's objective with Adam, or a trust region"},
      {"epochs", &epochs, "promp: steps of Adam in each iteration", {1, 1 << 16}},
      {"lr", &lr, "promp: Adam's learning rate"},
      {"max_norm", &max_norm, "promp: largest norm of the meta-gradient; 0 is off"},
      {"clip", &clip, "how far a probability ratio may move from 1"},
      {"kl_weight", &kl_weight, "promp: penalty on how far the policies before adaptation move"},
      {"entropy_weight", &entropy_weight, "weight of the adapted policy's entropy bonus"},
      {"max_kl", &max_kl, "trpo: how far the adapted policies may move", kPositive},
      {"cg_damping", &cg_damping, "trpo: added to the curvature's diagonal"},
      {"cg_iterations", &cg_iterations, "trpo: steps of conjugate gradient", {1, 1000}},
      {"test_episodes",
       &test_episodes,
       "episodes for each step when adapting after training; 0 is as in training",
       {0, 1 << 16}},
      {"later_lr_scale", &later_lr_scale, "scales inner_lr for steps beyond those that were trained"},
  };
}

Spec within_limits(Spec spec, const MamlOptions& options) {
  constexpr int64_t kLargestBatch = 1 << 24, kLongestChain = TaskWorker::kLongestChain;
  validated(options);
  require_tasks("MAML", spec);
  if (spec.max_steps < 1)
    fail<InputError>("MAML plays whole episodes, so the environment's spec() needs max_steps");
  if (const int64_t episodes = std::max(options.episodes, options.test_episodes);
      spec.max_steps > kLargestBatch / episodes)
    fail<InputError>("episodes times max_steps must be at most ", kLargestBatch, ", but is ", episodes,
                     " times ", spec.max_steps);
  if (options.inner_steps * options.inner_epochs > kLongestChain)
    fail<InputError>("inner_steps times inner_epochs must be at most ", kLongestChain, ", but is ",
                     options.inner_steps, " times ", options.inner_epochs);
  if (options.episodes == 1 && spec.max_steps == 1 &&
      (options.linear_baseline || options.normalize_advantages))
    fail<InputError>(
        "one episode of one step has nothing to be compared with, so every gradient would be 0; raise "
        "episodes");
  if (options.min_std >= options.initial_std)
    fail<InputError>("min_std must be below initial_std, or the deviation would never learn");
  return spec;
}

double bytes_needed(const Spec& spec, const MamlOptions& options, int64_t threads) {
  // Each gradient step keeps its activations and their derivatives, and TRPO those of one more order.
  const int64_t tasks = own_share(options.ranks, options.tasks).size(), workers = std::min(threads, tasks);
  const double per_unit = options.outer == OuterStep::trpo ? 16 : 8;
  const Mlp network("actor", spec.observation.size(), options.hidden,
                    detail::ActionHead("actor", spec.action).outputs());
  const auto rows = static_cast<double>(within_limits(spec, options).max_steps *
                                        std::max(options.episodes, options.test_episodes));
  const auto steps = static_cast<double>(options.inner_steps * options.inner_epochs + 1);
  const double batch = rows * static_cast<double>(network.sizes().front() + network.sizes().back() + 3) +
                       weight_count(network);
  const auto batches =
      static_cast<double>((revisits_batches(options) ? tasks : workers) * (options.inner_steps + 1));
  // An exchange holds every task's gradient twice.
  const double gathered =
      options.ranks.size() > 1 ? 2 * static_cast<double>(options.tasks) * weight_count(network) : 0;
  const double baseline = LinearFit::bytes_needed(rows, spec.observation.size());
  return static_cast<double>(workers) * baseline +
         sizeof(float) * (static_cast<double>(workers) * steps * per_unit *
                              (rows * unit_count(network) + weight_count(network)) +
                          batches * batch + gathered);
}

}  // namespace pullback
