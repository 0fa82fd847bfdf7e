#include <algorithm>

#include <pullback/algos/encoder.h>
#include <pullback/algos/policy/parts.h>
#include <pullback/runs/files/policy_weights.h>

namespace pullback {
namespace {

Tensors constants_of(const Policy& policy, bool of_normalizer) {
  Tensors named;
  for (const FrozenNode& node : policy.parts().graph().nodes()) {
    if (!node.name.empty() && !node.name.starts_with(FrozenGraph::kUnnamed) &&
        node.name.starts_with("observation_") == of_normalizer)
      named.add(node.name, tensor(node.values, Shape(node.attributes)));
  }
  return named;
}

/// A learner does not say which of its networks acts. It is any whose weights its policy has, so a target
/// network that is still a copy counts too.
std::vector<std::string> prefixes_of_actor(const Variables& learned, const Tensors& acting) {
  std::vector<std::string> prefixes;
  for (const auto& [name, variable] : learned) {
    if (acting.size() == 0 || !name.ends_with('.' + acting.begin()->first)) continue;
    const std::string prefix = name.substr(0, name.size() - acting.begin()->first.size());
    const auto is_same = [&](const auto& entry) {
      const auto& [own, value] = entry;
      return learned.contains(prefix + own) && learned[prefix + own].shape() == value.shape() &&
             min(learned[prefix + own].read().to(Device::cpu()) == value).item() != 0;
    };
    if (std::ranges::all_of(acting, is_same)) prefixes.push_back(prefix);
  }
  return prefixes;
}

Tensors normalizer_state(const Tensors& statistics) {
  constexpr double kRows = 1e5;  // So that the first rollouts hardly move them
  if (statistics.size() == 0) return {{"is_off", tensor(true)}};
  const Tensor &shift = statistics["observation_shift"], &scale = statistics["observation_scale"];
  return {{"is_off", tensor(false)},
          {"shift", shift},
          {"scale", scale},
          {"count", tensor(kRows)},
          {"mean", cast(shift, DType::float64)},
          {"variance", 1 / square(cast(scale, DType::float64))}};
}

}  // namespace

void take_policy_weights(Learner& learner, const Policy& policy) {
  const Policy own = learner.policy();
  const auto squashes = [](const Policy& one) {
    return std::ranges::any_of(one.parts().description, [](const auto& entry) {
      return (entry.first == "head" || entry.first == "bounding") && entry.second == "tanh";
    });
  };
  if (squashes(policy) != squashes(own))
    fail("its actions ",
         squashes(policy) ? "pass through tanh, as in DDPG, TD3 and SAC" : "are clipped, as in PPO",
         ", and this algorithm's are not");

  const Variables learned = learner.learned();
  const Tensors stored = constants_of(policy, /*of_normalizer=*/false);
  const std::vector<std::string> prefixes =
      prefixes_of_actor(learned, constants_of(own, /*of_normalizer=*/false));
  if (prefixes.empty()) fail("the policy holds none of this agent's weights as they are");
  Tensors values;
  for (const std::string& prefix : prefixes) {
    for (const auto& [name, variable] : learned.under(prefix)) {
      if (!stored.contains(name) && name != "log_std")
        fail("a policy holds '", prefix, name, "' only in another form; start from the run's folder");
    }
    values.add_all(stored, prefix);
  }
  if (learned.starting_with(Encoder::kPrefix).size() > 0)
    values.add_all(normalizer_state(constants_of(policy, /*of_normalizer=*/true)), Encoder::kPrefix);
  assign(values.map([&](const std::string& name, const Tensor&) { return learned[name]; }), values);
}

}  // namespace pullback
