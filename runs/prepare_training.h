#pragma once

#include <pullback/runs/train.h>

namespace pullback {

/// Only leaves `out` as `train` would before its first step, to be resumed later.
void prepare_training(Practice& practice, const TrainOptions& options);

}  // namespace pullback
