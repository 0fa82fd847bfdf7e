#pragma once

#include <pullback/algos/buffer.h>
#include <pullback/engine/generator.h>

namespace pullback {

/// Rows of experience. A truncated step is like any other, because its next observation still has a value.
struct Transitions {
  Tensor observations, actions, rewards, terminated, next_observations;

  auto members() { return std::tie(observations, actions, rewards, terminated, next_observations); }
};

/// Off-policy experience: the latest `capacity` transitions.
class Replay {
 public:
  Replay(int64_t capacity, const BatchSpec& spec, uint64_t seed, Device device = {});

  /// The two halves of one step of every environment, whose actions are float32[count, action size]. What can
  /// be drawn changes only with the second.
  void record_actions(const Tensor& observations, const Tensor& actions);
  void record_outcome(const Outcome& outcome);

  /// Those that were last acted on.
  Tensor latest_observations() const { return state_["latest_observations"]; }
  /// An int64 that counts every transition ever recorded.
  const Variable& recorded() const { return buffer_.position(); }

  /// Draws with replacement, from the rows that have been filled and are not idle. There must be one.
  Transitions sample(int64_t count);

  /// All that a checkpoint needs.
  const Variables& state() const { return state_; }

 private:
  Tensor draw_real_rows(int64_t count);

  ExperienceBuffer buffer_;
  bool has_idle_steps_;
  Generator generator_;
  Variables state_;
};

}  // namespace pullback
