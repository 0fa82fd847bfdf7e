// One second-order meta-gradient on fixed random samples, as in peers/jax_maml.py, through training's own
// loss.
#include <pullback/algos/action_head.h>
#include <pullback/algos/loss.h>
#include <pullback/algos/maml/objective.h>
#include <pullback/autodiff/grad.h>
#include <pullback/bench/harness/checks.h>
#include <pullback/bench/rows/rows.h>
#include <pullback/engine/compile.h>

namespace pullback::bench {
namespace {

constexpr int64_t kTasks = 20, kSteps = 100, kEpisodes = 20, kSamples = kSteps * kEpisodes;

struct NetworkCase {
  const char* name;
  int64_t inputs, width, outputs;
  Activation activation;
};

class MetaGradient {
 public:
  MetaGradient(Device device, const NetworkCase& shape, int64_t inner_steps)
      : generator_(1, "benchmark", device),
        network_("actor", shape.inputs, {shape.width, shape.width}, shape.outputs, shape.activation),
        head_("actor", Box(shape.outputs)),
        weights_(network_.init(generator_)) {
    weights_.add_all(head_.init(1, device));
    for (int64_t task = 0; task < kTasks; ++task) {
      tasks_.emplace_back(inner_steps, samples()).push_back(samples());
    }
  }

  Tensor operator()() {
    Tensor total = first_ = gradient_(weights_, tasks_[0]);
    for (int64_t task = 1; task < kTasks; ++task) total = total + gradient_(weights_, tasks_[task]);
    return total / kTasks;
  }

  /// One plan serves every task, so the first stands for them all.
  void check() const {
    const auto loss = [&](const Tensors& weights) {
      return objective_.meta_loss(weights, in_type_of(weights, tasks_[0]))["loss"];
    };
    require_gradient(first_, loss, weights_, network_.activation());
  }

 private:
  std::unique_ptr<Distribution> policy(const Tensors& weights, const Tensor& observations) const {
    return head_.distribution(weights, network_(weights, observations));
  }

  Trajectories samples() {
    const Tensor observations = generator_.normal({kSamples, network_.sizes().front()}),
                 actions = generator_.normal({kSamples, head_.outputs()}),
                 advantages = generator_.normal({kSteps, kEpisodes});
    return {observations,
            actions,
            reshape(policy(weights_, observations)->log_prob(actions), advantages.shape()),
            advantages,
            full_like(advantages, 1.0 / kSamples),
            0 * sum(advantages),
            weights_};
  }

  Generator generator_;
  Mlp network_;
  ActionHead head_;
  Tensors weights_;
  Tensor first_;
  std::vector<std::vector<Trajectories>> tasks_;
  MamlObjective objective_{std::bind_front(&MetaGradient::policy, this),
                           {.estimator = Estimator::original, .outer = OuterStep::trpo}};
  Compiled<Tensor(Tensors, std::vector<Trajectories>)> gradient_{
      [this](const Tensors& weights, const std::vector<Trajectories>& batches) {
        return flatten(grad(objective_.meta_loss(weights, batches)["loss"], weights));
      }};
};

/// An inner step takes three products a layer, and going back through it six. The outer loss takes three. The
/// first layer takes fewer, because observations have no gradient.
double flops_of(const NetworkCase& network, int64_t inner_steps) {
  const int64_t first = network.inputs * network.width,
                others = network.width * (network.width + network.outputs);
  return 2.0 * static_cast<double>(kTasks * kSamples *
                                   (first * (4 * inner_steps + 2) + others * (9 * inner_steps + 3)));
}

}  // namespace

void add_meta_gradient_rows(Target& target) {
  for (const NetworkCase& network : {NetworkCase{"point", 2, 100, 2, Activation::relu},
                                     NetworkCase{"cheetah", 20, 64, 6, Activation::tanh}}) {
    for (const int64_t inner_steps : {1, 3}) {
      target.add(text("MetaGradient/", network.name, '/', inner_steps), [=, device = target.device] {
        const auto task = std::make_shared<MetaGradient>(device, network, inner_steps);
        return Trial{{.flops = flops_of(network, inner_steps)}, [=] { (*task)(); }, [=] { task->check(); }};
      });
    }
  }
}

}  // namespace pullback::bench
