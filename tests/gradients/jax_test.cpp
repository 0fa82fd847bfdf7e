#include <pullback/algos/ddpg.h>
#include <pullback/algos/maml/objective.h>
#include <pullback/algos/ppo.h>
#include <pullback/algos/sac.h>
#include <pullback/algos/spdl/step.h>
#include <pullback/autodiff/derivatives.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

Tensors recorded_by_jax(const std::string& prefix) {
  struct Entry {
    std::string name;
    Shape shape;
    std::vector<double> values;
  };
  static const std::vector<Entry> entries{
#include <pullback/tests/gradients/jax.inc>
  };
  Tensors chosen;
  for (const auto& [name, shape, numbers] : entries) {
    if (name.starts_with(prefix)) chosen.add(name.substr(prefix.size()), reals(numbers, shape));
  }
  return chosen;
}

/// Compiled, as in training: in float32, and in float64 where no tolerance can hide a fault.
void expect_as_in_jax(const std::string& prefix, const std::function<Tensor(const Tensors&)>& loss) {
  SCOPED_TRACE(prefix);
  const Tensors data = recorded_by_jax(prefix);
  auto differentiate = compile([&](const Tensors& weights) {
    const Tensor value = loss(weights);
    return std::pair{value, flatten(grad(value, weights))};
  });
  for (const auto& [dtype, tolerance] : {std::pair{DType::float64, 1e-12}, {DType::float32, 1e-5}}) {
    const Tensors weights = data.under("weights.");
    const auto [value, gradient] = differentiate(unflatten(cast(flatten(weights), dtype), weights));
    EXPECT_TRUE(close(value, values(data["value"]), tolerance));
    EXPECT_TRUE(close(gradient, values(flatten(data.under("gradient."))), tolerance));
  }
}

BatchSpec spec_with(const Space& action) { return {{.observation = Box(3), .action = action}, 1}; }

TEST(Jax, AgreesOnPpoWithEitherKindOfAction) {
  for (const auto& [prefix, action] :
       {std::pair<std::string, Space>{"ppo_box.", Box(2, -1, 1)}, {"ppo_discrete.", Discrete(2)}}) {
    const Ppo ppo(spec_with(action),
                  {.hidden = {4}, .rollout = 1, .entropy_weight = 0.01, .device = device()});
    const Tensors data = recorded_by_jax(prefix);
    const Tensor actions = cast(data["actions"], action.is_discrete() ? DType::int64 : DType::float64);
    const PpoBatch batch{data["observations"], actions,        data["log_probs"], {},
                         data["advantages"],   data["returns"]};
    expect_as_in_jax(prefix, [&](const Tensors& weights) {
      return ppo.loss(weights, in_type_of(weights, batch))["loss"];
    });
    EXPECT_GT(ppo.loss(data.under("weights."), batch)["clip_share"].item(), 0.2);
  }
}

TEST(Jax, AgreesOnTheCriticsAndActorsOfDdpgAndTd3) {
  const DdpgOptions plain{.hidden = {4}, .replay = 1, .batch = 1, .device = device()};
  for (const auto& [prefix, options] :
       {std::pair<std::string, DdpgOptions>{"ddpg.", plain}, {"td3.", td3(plain)}}) {
    const Ddpg ddpg(spec_with(Box(2, -1, 1)), options);
    const Tensors recorded = recorded_by_jax(prefix);
    expect_as_in_jax(prefix + "critic.", [&](const Tensors& weights) {
      const Tensors data = in_type_of(weights, recorded);
      const Transitions batch{data["observations"], data["actions"], data["rewards"], data["terminated"] > 0,
                              data["next_observations"]};
      return ddpg.critic_loss(
          weights, batch,
          ddpg.target_values(data.under("targets."), batch, data["smoothing"]))["critic_loss"];
    });
    expect_as_in_jax(prefix + "actor.", [&](Tensors weights) {
      const Tensors data = in_type_of(weights, recorded);
      weights.add_all(data.under("critic.weights."));
      return ddpg.actor_loss(weights, data["observations"]);
    });
  }
}

TEST(Jax, AgreesOnSacsThreeLosses) {
  const Sac sac(spec_with(Box(2, -1, 1)),
                {.hidden = {4}, .activation = Activation::tanh, .replay = 1, .batch = 1, .device = device()});
  const Tensors recorded = recorded_by_jax("sac.");
  const std::vector<std::string> parts{"critic", "actor", "temperature"};
  for (const std::string& part : parts) {
    expect_as_in_jax(text("sac.", part, '.'), [&](Tensors weights) {
      const Tensors data = in_type_of(weights, recorded);
      for (const std::string& other : parts) {
        if (other != part) weights.add_all(data.under(other + ".weights."));
      }
      if (part != "critic") return sac.actor_terms(weights, data["observations"], data)[part + "_loss"];
      const Transitions batch{data["observations"], data["actions"], data["rewards"], data["terminated"] > 0,
                              data["next_observations"]};
      return sac.critic_loss(
          weights, batch,
          sac.target_values(weights, data.under("targets."), batch, data["noise"]))["critic_loss"];
    });
  }
}

TEST(Jax, AgreesOnMamlThroughTwoInnerSteps) {
  const Mlp network("actor", 3, {4}, 2);
  const ActionHead head("actor", Box(2, -1, 1));
  const MamlObjective objective(
      [&](const Tensors& w, const Tensor& x) { return head.distribution(w, network(w, x)); },
      {.inner_steps = 2, .kl_weight = 0.05});
  const Tensors data = recorded_by_jax("maml.");
  std::vector<Trajectories> batches;
  for (int index = 0; index < 3; ++index) {
    const Tensors batch = data.under(text("batch", index, '.'));
    const Tensor log_probs = reshape(batch["log_probs"], {4, 3});
    batches.push_back({batch["observations"],
                       batch["actions"],
                       log_probs,
                       reshape(batch["advantages"], {4, 3}),
                       full_like(log_probs, 1.0 / 12),
                       {},
                       data.under("player.")});
  }
  expect_as_in_jax("maml.", [&](const Tensors& weights) {
    return objective.meta_loss(weights, in_type_of(weights, batches))["loss"];
  });
}

TEST(Jax, AgreesOnSpdlsObjectiveAndCurvature) {
  const Tensors data = recorded_by_jax("spdl.");
  const SpdlBatch batch{data["tasks"], data["log_probs"], data["values"], data["target"], reals({0.7}, {})};
  expect_as_in_jax("spdl.", [&](const Tensors& weights) {
    return spdl_objective(weights["teacher"], in_type_of(weights, batch))["objective"];
  });
  const Tensor &start = data["weights.teacher"], moving = start.requires_grad();
  EXPECT_TRUE(all_close(hessian(detail::spdl_step_kl(moving, start), moving), data["curvature"]));
}

}  // namespace
}  // namespace pullback::test
