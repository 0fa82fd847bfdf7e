#include <pullback/algos/replay.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>

namespace pullback {

Replay::Replay(int64_t capacity, const BatchSpec& spec, uint64_t seed, Device device)
    : capacity_(capacity),
      environments_(spec.count),
      generator_(seed, "replay", device),
      recorded_(zeros({}, DType::int64, device), "recorded"),
      state_{{"generator", generator_.state()}, {"recorded", recorded_}} {
  if (capacity < spec.count) {
    fail<InputError>("a replay of ", capacity, " transitions cannot hold one step of ", spec.count,
                     " environments");
  }
  const auto add = [&](const char* name, const Shape& shape, DType dtype = DType::float32) {
    state_.add(name, Variable::zeros(shape, dtype, device, name));
  };
  add("observations", {capacity, spec.observation.size()});
  add("actions", {capacity, spec.action.size()});
  add("rewards", {capacity});
  add("terminated", {capacity}, DType::boolean);
  add("next_observations", {capacity, spec.observation.size()});
  add("latest_observations", {spec.count, spec.observation.size()});
  add("latest_actions", {spec.count, spec.action.size()});
}

void Replay::record_actions(const Tensor& observations, const Tensor& actions) {
  // One bad row would spoil every batch that drew it, long afterwards.
  check_finite(observations, "an observation given to the agent");
  state_["latest_observations"].assign(observations);
  state_["latest_actions"].assign(actions);
}

void Replay::record_outcome(const Outcome& outcome) {
  require_same_shape("Replay::record_outcome", outcome.terminated, outcome.truncated);
  check_finite(outcome.rewards, "a reward given to the agent");
  check_finite(outcome.next_observations, "an observation given to the agent");
  const Tensor rows = (recorded_ + arange(environments_, DType::int64, recorded_.device())) % capacity_;
  state_["observations"].write_rows(rows, state_["latest_observations"]);
  state_["actions"].write_rows(rows, state_["latest_actions"]);
  state_["rewards"].write_rows(rows, outcome.rewards);
  state_["terminated"].write_rows(rows, outcome.terminated);
  state_["next_observations"].write_rows(rows, outcome.next_observations);
  recorded_.assign(recorded_ + environments_);
}

Transitions Replay::sample(int64_t count) {
  if (!is_tracing() && recorded_.item() == 0) fail("Replay::sample: nothing has been recorded");
  const Tensor rows = generator_.integers({count}, minimum(recorded_, capacity_));
  const auto drawn = [&](const char* field) { return state_[field].read_rows(rows); };
  return {drawn("observations"), drawn("actions"), drawn("rewards"), drawn("terminated"),
          drawn("next_observations")};
}

}  // namespace pullback
