// Nothing here may use a Tensor, or every program that runs a policy would carry the engine.
#include <algorithm>
#include <cmath>

#include <pullback/algos/policy/parts.h>

namespace pullback {

namespace {

constexpr size_t kStackFloats = 4096;

bool is_finite(float value) { return std::isfinite(value); }

}  // namespace

Policy::Policy(std::shared_ptr<const PolicyParts> parts) : parts_(std::move(parts)) {
  const std::vector<int64_t>&inputs = parts_->graph().input_sizes(),
        &outputs = parts_->graph().output_sizes();
  std::vector<int64_t> expected{observation_space().unmasked().size()};
  if (outputs.size() == 2) expected.push_back(outputs[1]);
  if (mask_size() > 0) expected.push_back(mask_size());
  if (outputs.empty() || outputs.size() > 2 || inputs.size() != expected.size() ||
      !std::equal(inputs.begin() + 1, inputs.end(), expected.begin() + 1))
    fail<InputError>(
        "a policy's graph must go from an observation, any state and any mask, to an action and the same "
        "state");
  if (action_space().kind != Space::Kind::box && !action_space().has_choices())
    fail<InputError>("a policy's action must be a box or some choices");
  for (const char* name : {"action_low", "action_high"}) {
    if (std::ranges::count(parts_->graph().nodes(), name, &FrozenNode::name) > 0)
      fail<InputError>("a policy's weight cannot be named ", name);
  }
  if (inputs[0] != expected[0] || outputs[0] != action_space().size()) {
    fail<InputError>("the policy goes from ", inputs[0], " floats to ", outputs[0], ", but its spaces have ",
                     expected[0], " and ", action_space().size());
  }
}

const Space& Policy::observation_space() const noexcept { return parts_->spaces.observation; }
const Space& Policy::action_space() const noexcept { return parts_->spaces.action; }
int64_t Policy::observation_size() const noexcept { return parts_->graph().input_sizes()[0] + mask_size(); }
int64_t Policy::mask_size() const noexcept { return observation_space().mask_size(); }
int64_t Policy::action_size() const noexcept { return parts_->graph().output_sizes()[0]; }
int64_t Policy::state_size() const noexcept {
  const std::vector<int64_t>& outputs = parts_->graph().output_sizes();
  return outputs.size() > 1 ? outputs[1] : 0;
}

size_t Policy::scratch_size() const noexcept {
  const size_t floats = parts_->graph().scratch_size();
  return floats > kStackFloats ? floats : 0;
}

Policy::Status Policy::act(std::span<const float> observations, std::span<float> actions,
                           std::span<float> scratch) const noexcept {
  return state_size() > 0 ? Status::needs_state : step(observations, {}, actions, scratch);
}

Policy::Status Policy::step(std::span<const float> observations, std::span<float> states,
                            std::span<float> actions, std::span<float> scratch) const noexcept {
  const int64_t seen = observation_size(), kept = state_size(), done = action_size(),
                rows = std::ssize(actions) / done;
  if (std::ssize(actions) != rows * done || std::ssize(observations) != rows * seen ||
      std::ssize(states) != rows * kept)
    return Status::wrong_size;
  if (scratch.size() < scratch_size()) return Status::needs_scratch;
  if (!std::ranges::all_of(observations, is_finite) || !std::ranges::all_of(states, is_finite))
    return Status::not_finite;
  for (int64_t row = 0; mask_size() > 0 && row < rows; ++row) {
    if (!observation_space().allows(&observations[row * seen])) return Status::allows_nothing;
  }

  alignas(64) float stack[kStackFloats];
  if (scratch_size() == 0) scratch = stack;
  // The graph takes observations and masks apart, and they are so only within a row.
  const int64_t at_once =
      mask_size() > 0 ? 1 : std::ssize(scratch) / std::max<int64_t>(parts_->graph().scratch_size(), 1);
  for (int64_t row = 0; row < rows; row += at_once) {
    float* const state = states.data() + row * kept;
    const float* const mask = observations.data() + (row + 1) * seen - mask_size();
    const float* const inputs[] = {&observations[row * seen], kept > 0 ? state : mask, mask};
    float* const outputs[] = {&actions[row * done], state};
    if (!parts_->interpreter.run(inputs, outputs, std::min(at_once, rows - row), scratch.data()))
      return Status::overflow;
  }
  return Status::ok;
}

}  // namespace pullback
