#include <algorithm>
#include <utility>

#include <pullback/engine/ops.h>
#include <pullback/envs/envs.h>

namespace pullback {
namespace {

constexpr int64_t kMostEnvironments = 1 << 20;

/// A row for an environment to fill. Whatever it leaves unwritten is NaN, and so is caught.
Out blank_row(float* rows, int64_t index, int64_t size) {
  std::fill_n(rows + index * size, size, std::numeric_limits<float>::quiet_NaN());
  return {rows + index * size, size};
}

Tensor pack(std::span<const std::byte> bytes) {
  std::vector<int64_t> words((bytes.size() + 7) / 8);
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(words)).begin());
  return tensor(words);
}

void unpack(const Tensor& words, std::span<std::byte> bytes) {
  std::ranges::copy(std::as_bytes(words.data<int64_t>()).first(bytes.size()), bytes.begin());
}

}  // namespace

Envs::Envs(const std::function<std::unique_ptr<AnyEnvironment>()>& make, int64_t count, uint64_t seed) {
  if (count < 1 || count > kMostEnvironments) {
    fail<InputError>("there must be from 1 to ", kMostEnvironments, " environments, not ", count);
  }
  for (int64_t index = 0; index < count; ++index) {
    environments_.push_back(make());
    lanes_.push_back({Rng(stream_key(seed, "environment", index))});
  }
  spec_ = {environments_[0]->spec(), count};
  if (spec_.observation.size() == 0 || spec_.action.size() == 0 || spec_.max_steps < 0) {
    fail<InputError>(
        "an environment's spec() needs an observation space, an action space and max_steps of at least 0");
  }
  const Tensor flags = zeros({count}, DType::boolean);
  observations_ = zeros({count, spec_.observation.size()});
  outcome_ = {zeros({count}), flags, flags, observations_};
  auto* observations = static_cast<float*>(observations_.recycle());
  for (int64_t index = 0; index < count; ++index) begin_episode(index, observations);
}

void Envs::begin_episode(int64_t index, float* observations) {
  Lane& lane = lanes_[index];
  lane = {lane.rng};
  const Out observation = blank_row(observations, index, spec_.observation.size());
  environments_[index]->reset(lane.rng, observation);
  require_finite("first observation", observation.begin(), observation.size(), index);
}

void Envs::require_finite(const char* what, const float* values, int64_t size, int64_t index) const {
  for (int64_t i = 0; i < size; ++i) {
    if (std::isfinite(values[i])) [[likely]]
      continue;
    fail<NonFiniteError>("the ", what, " of environment ", index, " at step ", lanes_[index].length,
                         " of its episode is ", values[i], size > 1 ? text(" in element ", i) : "");
  }
}

const Outcome& Envs::step(const Tensor& actions) {
  const int64_t count = spec_.count, width = spec_.observation.size(), action_width = spec_.action.size();
  const Shape& shape = actions.shape();
  if (actions.dtype() != DType::float32 || shape.rank() != 2 || shape[0] != count ||
      shape[1] != action_width) {
    fail("Envs::step: the actions must be float32[", count, ", ", action_width, "], but are ",
         describe(actions));
  }
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it may be a tensor that is recycled below.
  const Tensor held = actions;
  const float* chosen = held.data<float>().data();
  for (int64_t index = 0; index < count; ++index) {
    const float* action = chosen + index * action_width;
    require_finite("action", action, action_width, index);
    if (spec_.action.is_discrete() &&
        (*action != std::floor(*action) || *action < 0 || *action > spec_.action.high[0])) {
      fail("Envs::step: environment ", index, " has ", spec_.action.choices, " choices, but was given ",
           *action);
    }
  }

  auto* rewards = static_cast<float*>(outcome_.rewards.recycle());
  auto* terminated = static_cast<bool*>(outcome_.terminated.recycle());
  auto* truncated = static_cast<bool*>(outcome_.truncated.recycle());
  auto* next = static_cast<float*>(outcome_.next_observations.recycle());
  auto* observations = static_cast<float*>(observations_.recycle());
  for (int64_t index = 0; index < count; ++index) {
    Lane& lane = lanes_[index];
    const Out observation = blank_row(next, index, width);
    const Step step =
        environments_[index]->step({chosen + index * action_width, action_width}, lane.rng, observation);
    ++lane.length;
    lane.episode_return += step.reward;
    rewards[index] = static_cast<float>(step.reward);
    terminated[index] = step.terminated;
    const bool out_of_time = spec_.max_steps > 0 && lane.length >= spec_.max_steps;
    truncated[index] = !step.terminated && (step.truncated || out_of_time);
    require_finite("observation", observation.begin(), width, index);
    require_finite("reward", rewards + index, 1, index);
    if (terminated[index] || truncated[index]) {
      ++finished_.count;
      finished_.total_return += lane.episode_return;
      finished_.total_length += static_cast<double>(lane.length);
      begin_episode(index, observations);
    } else {
      std::ranges::copy(observation, observations + index * width);
    }
  }
  return outcome_;
}

Episodes Envs::take_episodes() { return std::exchange(finished_, {}); }

Tensors Envs::save() const {
  std::vector<std::byte> states;
  for (const auto& environment : environments_)
    std::ranges::copy(environment->bytes(), std::back_inserter(states));
  return {{"observations", observations_},
          {"states", pack(states)},
          {"lanes", pack(std::as_bytes(std::span(lanes_)))},
          {"finished", pack(std::as_bytes(std::span(&finished_, 1)))}};
}

void Envs::restore(const Tensors& saved) {
  assign(variables(save()), saved);  // Checks every name, type and shape.
  unpack(saved["lanes"], std::as_writable_bytes(std::span(lanes_)));
  unpack(saved["finished"], std::as_writable_bytes(std::span(&finished_, 1)));
  auto* observations = static_cast<float*>(observations_.recycle());
  saved["observations"].copy_to(observations, DType::float32);
  auto states = std::as_bytes(saved["states"].data<int64_t>());
  for (int64_t index = 0; index < spec_.count; ++index) {
    const std::span<std::byte> state = environments_[index]->bytes();
    if (state.empty()) begin_episode(index, observations);
    std::ranges::copy(states.first(state.size()), state.begin());
    states = states.subspan(state.size());
  }
}

}  // namespace pullback
