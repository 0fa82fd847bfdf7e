#pragma once

#include <filesystem>

#include <pullback/envs/envs.h>
#include <pullback/runs/score_record.h>

namespace pullback {

/// The driver's own part of a checkpoint.
struct RunState {
  int64_t steps = 0;          ///< Of whole iterations
  int64_t pending_steps = 0;  ///< Of the one in progress
  int64_t updates = 0, logged_steps = 0, rows = 0;
  std::optional<double> mean_return{};
  Episodes unlogged{}, unscored{};
  ScoreRecord scores{};
  int64_t total_cut_short = 0;    ///< The run's `steps` when it reached `stop_return`, or 0
  bool is_first_version = false;  ///< Loaded from state version 1, which has no scores

  void count(const Episodes& ended, bool are_to_be_scored);

  Tensors save() const;
  static RunState load(const Tensors& saved);
};

/// That of a run's checkpoint; nothing if it cannot be read.
std::optional<RunState> saved_run_state(const std::filesystem::path& folder);

}  // namespace pullback
