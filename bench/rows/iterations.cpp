// What an agent does between one minibatch and the next, on Pendulum: its update, and the steps that it
// plays.
#include <pullback/algos/algorithm.h>
#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/bench/harness/checks.h>
#include <pullback/bench/rows/rows.h>
#include <pullback/envs/built_in.h>

namespace pullback::bench {
namespace {

template <class AgentType>
struct Training {
  template <class Options>
  Training(int64_t count, const Options& options)
      : envs(built_in_environment("Pendulum-v1").make(count, {.seed = 1, .device = options.device})),
        agent(envs.spec(), options) {}

  Envs envs;
  AgentType agent;
  Play play{agent, envs};
};

template <class AgentType, class Options>
Trial iteration_trial(int64_t envs, const Options& options) {
  const auto training = std::make_shared<Training<AgentType>>(envs, options);
  const Loss loss = training->play.collect_losses().at(0);
  const auto iterate = [training] {
    training->agent.update();
    training->play.collect(Collector::kUnlimited);
  };
  return {{}, iterate, [=, before = frozen(loss.weights)] {
            const Tensors all = training->agent.gradients();
            require_gradient(
                flatten(before.map([&](const std::string& name, const Tensor&) { return all[name]; })),
                [&](const Tensors& weights) { return loss.terms(weights)[loss.name]; }, before,
                options.activation);
          }};
}

}  // namespace

void add_iteration_rows(Target& target) {
  const PpoOptions ppo{
      .activation = Activation::relu, .rollout = 64, .epochs = 1, .batch = 256, .device = target.device};
  const DdpgOptions ddpg{.replay = 10'000, .warmup = 100, .batch = 100, .device = target.device};
  target.add("Iteration/ppo", [=] { return iteration_trial<Ppo>(4, ppo); });
  target.add("Iteration/ddpg", [=] { return iteration_trial<Ddpg>(1, ddpg); });
  target.add("Iteration/td3", [=] { return iteration_trial<Ddpg>(1, td3(ddpg)); });
}

}  // namespace pullback::bench
