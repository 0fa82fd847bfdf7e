#pragma once

#include <pullback/runs/train.h>

namespace pullback {

/// Only leaves `out` as `train` would before its first step, to be resumed later.
void prepare_training(Algorithm& algorithm, const TrainOptions& options);

/// Throws `InputError` if a run of so many steps would end before the learner's warm-up.
void require_time_to_learn(const Learner& learner, int64_t steps);

}  // namespace pullback
