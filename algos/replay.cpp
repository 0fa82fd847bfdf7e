#include <pullback/algos/replay.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>

namespace pullback {

Replay::Replay(int64_t capacity, const BatchSpec& spec, uint64_t seed, Device device)
    : buffer_(capacity, ExperienceBuffer::WhenFull::overwrites, spec,
              {{"actions", zeros({1, spec.action.size()})}}, device),
      has_idle_steps_(spec.has_idle_steps),
      generator_(seed, "replay", device),
      state_(buffer_.state()) {
  if (has_idle_steps_ && capacity < 2 * spec.count)
    fail<InputError>("replay must hold two steps of all ", spec.count, " environments");
  state_.add("generator", generator_.state());
  state_.add_all(variables(
      {{"latest_observations", zeros({spec.count, spec.observation.size()}, DType::float32, device)},
       {"latest_actions", zeros({spec.count, spec.action.size()}, DType::float32, device)}}));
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
  buffer_.write(state_["latest_observations"], {{"actions", state_["latest_actions"]}});
  buffer_.write(outcome);
}

// An idle step gives way to the one after it, which is real. So the newest step waits.
Tensor Replay::draw_real_rows(int64_t count) {
  const int64_t capacity = buffer_.capacity(), step = buffer_.environments();
  const Tensor held = minimum(recorded(), capacity);
  const Tensor rows =
      (recorded() - held + generator_.integers({count}, where(held > step, held - step, held))) % capacity;
  return where(buffer_.at("terminated", rows) & buffer_.at("truncated", rows), (rows + step) % capacity,
               rows);
}

Transitions Replay::sample(int64_t count) {
  if (!is_tracing() && recorded().item() == 0) fail("Replay::sample: nothing has been recorded");
  const Tensor rows = has_idle_steps_ ? draw_real_rows(count)
                                      : generator_.integers({count}, minimum(recorded(), buffer_.capacity()));
  const auto drawn = [&](const char* field) { return buffer_.at(field, rows); };
  return {drawn("observations"), drawn("actions"), drawn("rewards"), drawn("terminated"),
          drawn("next_observations")};
}

}  // namespace pullback
