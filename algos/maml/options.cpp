#include <pullback/algos/maml/baseline.h>
#include <pullback/algos/maml/derived.h>
#include <pullback/algos/maml/inner_loop.h>
#include <pullback/algos/maml/options.h>
#include <pullback/algos/options.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/envs/support/tasks.h>

namespace pullback {

std::vector<Option> MamlOptions::declare() {
  return with_network_options(
      *this,
      {
          {"initial_std", &initial_std,
           "a new policy's deviation of continuous actions, on a scale where the bounds are -1 and 1",
           kPositive},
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
          {"normalize_advantages", &normalize_advantages,
           "standardise advantages over each batch of episodes"},
          {"normalize_observations", &normalize_observations,
           "standardise observations by their running mean and deviation"},
          {"estimator", Choice(&estimator, kEstimatorNames), "how the meta-gradient sees an inner step"},
          {"inner_loss", Choice(&inner_loss, kInnerLossNames),
           "what an inner step minimises; ppo applies clip"},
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
      });
}

Spec within_limits(const Spec& spec, const MamlOptions& options) {
  constexpr int64_t kLargestBatch = 1 << 24, kLongestChain = InnerLoop::kLongestChain;
  require_tasks("MAML", spec);
  if (spec.max_steps < 1)
    fail<InputError>(
        "MAML plays whole episodes, so it needs a time limit: max_steps in the environment's spec(), or "
        "gymnasium.wrappers.TimeLimit");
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
  if (options.memory > 0) fail<InputError>("MAML cannot train memory; use PPO");
  if (options.min_std >= options.initial_std)
    fail<InputError>("min_std must be below initial_std, or the deviation would never learn");
  return as_seen_with(options, spec);
}

}  // namespace pullback
