#pragma once

#include <pullback/envs/batch/episode.h>

namespace pullback {

/// An environment that lives on a device is one row of a float32 tensor: the bytes of its `Episode` and of
/// its own state, and then what its latest step gave. These are the positions in that row.
struct PackedRow {
  static constexpr int64_t kState = sizeof(Episode) / sizeof(float);

  int64_t state_bytes, observation_size;

  PULLBACK_SHARED int64_t observation() const { return kState + (state_bytes + 3) / 4; }
  PULLBACK_SHARED int64_t next_observation() const { return observation() + observation_size; }
  /// NaN if the action was not one that the space has.
  PULLBACK_SHARED int64_t reward() const { return next_observation() + observation_size; }
  PULLBACK_SHARED int64_t terminated() const { return reward() + 1; }
  PULLBACK_SHARED int64_t truncated() const { return reward() + 2; }
  /// Three values: 1, the return and the length if the step ended an episode, and otherwise zeros.
  PULLBACK_SHARED int64_t finished() const { return reward() + 3; }
  PULLBACK_SHARED int64_t width() const { return finished() + 3; }
};

/// What a device's step kernel is told. It is launched with the rows, the actions, and the new rows.
struct PackedStep {
  PackedRow row;
  int64_t count, action_size, max_steps;
  int64_t least_choice, most_choice;  ///< The second is lower if an action is no choice.
  int64_t mask_size;

  static constexpr size_t kParameters = 8;

  std::vector<int64_t> to_parameters() const {
    return {row.state_bytes, row.observation_size, count,       action_size,
            max_steps,       least_choice,         most_choice, mask_size};
  }
  static PULLBACK_SHARED PackedStep from(const int64_t* p) {
    return {{p[0], p[1]}, p[2], p[3], p[4], p[5], p[6], p[7]};
  }
};

}  // namespace pullback
