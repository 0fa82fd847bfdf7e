// The part of policy.h that uses tensors.
#include <cmath>

#include <pullback/algos/action_head.h>
#include <pullback/algos/encoder.h>
#include <pullback/algos/policy/parts.h>
#include <pullback/engine/frozen/freeze.h>
#include <pullback/envs/environment.h>

namespace pullback {

namespace {

/// So that a choice outside its space gives no action, where it would otherwise pass for none of the
/// alternatives.
void check_choices(const Space& space, const Tensor& observations) {  // NOLINT(misc-no-recursion)
  if (space.is_discrete() || space.kind == Space::Kind::multi_discrete) {
    const Tensor nearest = floor(clip(observations, cast(tensor(space.low), DType::float32),
                                      cast(tensor(space.high), DType::float32)));
    check_finite(where(observations == nearest, observations, HUGE_VAL), "a choice");
  }
  int64_t at = 0;
  for (size_t i = 0; space.kind == Space::Kind::parts && i < space.parts.size();
       at += space.parts[i++].size())
    check_choices(space.parts[i], slice(observations, -1, at, at + space.parts[i].size()));
}

}  // namespace

Policy Policy::snapshot(const Live& live) {
  const Network& network = live.network;
  const Space observation = live.observation.size() > 0 ? live.observation : Box(network.inputs());
  const Encoder encoder(observation.unmasked(), /*normalizes=*/false);
  const ActionHead head(network.name(), live.action);
  if (encoder.size() != network.inputs() || head.outputs() != network.outputs()) {
    fail<InputError>("the policy's network has ", network.inputs(), " inputs and ", network.outputs(),
                     " outputs, but its spaces need ", encoder.size(), " and ", head.outputs());
  }

  const auto constant = [](const Tensor& x) { return stop_gradient(stop_gradient(x).to(Device::cpu())); };
  const Tensors weights =
      live.weights.starting_with(network.name() + '.').map([&](const std::string&, const Tensor& x) {
        return constant(x);
      });
  Tensors named = weights.under(network.name() + '.');
  if (live.standardization) {
    named.add_all({{"observation_shift", constant(live.standardization->shift)},
                   {"observation_scale", constant(live.standardization->scale)}});
  }

  const auto behave = [&](const std::vector<Tensor>& inputs) {
    check_choices(observation.unmasked(), inputs[0]);
    const Tensor x =
        encoder(inputs[0], live.standardization ? std::optional(Standardization{named["observation_shift"],
                                                                                named["observation_scale"]})
                                                : std::nullopt);
    const Tensor masks = observation.mask_size() > 0 ? inputs.back() != 0 : Tensor();
    const auto [outputs, state] = network.apply(weights, x, network.state_size() > 0 ? inputs[1] : Tensor());
    std::vector results{
        head.deterministic(live.squashes && !live.action.has_choices() ? tanh(outputs) : outputs, masks)};
    if (state.defined()) results.push_back(state);
    return results;
  };
  std::vector<Shape> shapes{{1, observation.unmasked().size()}};
  if (network.state_size() > 0) shapes.push_back({1, network.state_size()});
  if (observation.mask_size() > 0) shapes.push_back({1, observation.mask_size()});

  std::map<std::string, std::string> description = network.description;
  const bool is_plain_mlp = description.size() == 1 && description.contains("activation") &&
                            shapes.size() == 1 && encoder.size() == observation.size() &&
                            !encoder.has_images();
  if (is_plain_mlp && live.action.is_discrete()) description["head"] = "argmax";
  if (!live.action.has_choices())
    description[is_plain_mlp ? "head" : "bounding"] = live.squashes ? "tanh" : "clip";
  return Policy(std::make_shared<PolicyParts>(freeze(behave, shapes, named), Spaces{observation, live.action},
                                              live.origin, description));
}

Policy Policy::snapshot(const Network& network, const Tensors& weights, const Encoder& encoder,
                        const Spec& spec, bool squashes) {
  return snapshot(
      {network, weights, spec.action, squashes, encoder.standardization(), spec.observation, spec.origin});
}

Tensor Policy::operator()(const Tensor& observations, std::span<float> states) const {
  if (observations.rank() == 0 || observations.shape()[-1] != observation_size())
    fail("Policy: an observation has ", observation_size(), " elements, but got ", describe(observations));
  const Tensor seen = observations.to(Device::cpu());
  const Shape shape = seen.shape().with(-1, action_size());
  std::vector<float> actions(shape.count()), scratch(scratch_size());
  switch (step(seen.data<float>(), states, actions, scratch)) {
    case Status::ok: return tensor(actions, shape, observations.device());
    case Status::not_finite:
      fail<NonFiniteError>("an observation given to the policy holds an infinity or a NaN");
    case Status::overflow:
      fail<NonFiniteError>("an observation is too large for this policy, or is none of its choices");
    case Status::allows_nothing: fail<InputError>("an action mask given to the policy allows nothing");
    default:
      fail<InputError>(
          state_size() > 0 ? "this policy has memory, and needs " : "this policy has no memory, and needs ",
          state_size(), " floats of state for each observation");
  }
}

}  // namespace pullback
