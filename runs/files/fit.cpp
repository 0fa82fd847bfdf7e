#include <algorithm>

#include <pullback/algos/action_head.h>
#include <pullback/algos/encoder.h>
#include <pullback/algos/policy/file.h>
#include <pullback/algos/policy/parts.h>
#include <pullback/runs/files/fit.h>

namespace pullback {
namespace {

/// Its network's weights, with their shapes.
std::vector<std::string> layers_of(const Policy& policy) {
  std::vector<std::string> layers;
  for (const FrozenNode& node : policy.parts().graph().nodes()) {
    if (!node.name.empty() && !node.name.starts_with(FrozenGraph::kUnnamed) &&
        !node.name.starts_with("observation_"))
      layers.push_back(text(node.name, ' ', Shape(node.attributes)));
  }
  std::ranges::sort(layers);
  return layers;
}

}  // namespace

void require_fit(const TensorReader& file, const Policy& stored, const Learner& learner) {
  const Policy wanted = learner.policy();
  for (const auto& [key, value] : wanted.parts().description) {
    const auto& notes = stored.parts().description;
    if (key == "activation" && notes.contains(key) && notes.at(key) != value)
      fail("the activations differ: it was trained with activation = ", notes.at(key).substr(0, 40),
           ", and this has ", value);
  }
  if (wanted.parts().description.contains("activation") && !stored.parts().description.contains("activation"))
    fail("it was trained with a network of your own; give the same one as network");
  const std::vector<std::string> had = layers_of(stored), has = layers_of(wanted);
  if (const auto [first, second] = std::ranges::mismatch(had, has); had != has) {
    fail("the layers differ: ", first == had.end() ? "nothing" : *first, " was stored where ",
         second == has.end() ? "nothing" : *second, " is wanted");
  }
  const bool can_normalize =
      learner.learned().starting_with(Encoder::kPrefix).size() > 0 ||
      std::ranges::count(wanted.parts().graph().nodes(), "observation_shift", &FrozenNode::name) > 0;
  if (find_policy_tensor(file, "observation_shift") != nullptr && !can_normalize)
    fail("it was trained with normalize_observations = true");

  // Release 0.1 recorded neither a choice's first number, nor types, nor the parts of observations.
  const bool is_whole = file.metadata.contains("policy.spaces");
  const Space &was = stored.action_space(), &is = wanted.action_space();
  const bool has_bounds =
      ActionScale(was).low == ActionScale(is).low && ActionScale(was).high == ActionScale(is).high;
  if (was.choices != is.choices ||
      (is_whole ? !has_bounds || was.is_integer() != is.is_integer() : !has_bounds && !is.is_discrete()))
    fail("the action spaces differ");
  const Space &saw = stored.observation_space().unmasked(), &sees = wanted.observation_space().unmasked();
  if (saw.kind != Space::Kind::box && sees.kind != Space::Kind::box && !saw.has_layout_of(sees))
    fail("the observation spaces differ");
}

}  // namespace pullback
