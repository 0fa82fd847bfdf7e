#pragma once

#include <pullback/engine/ops.h>

namespace pullback {

/// Elementwise, for operands of exactly one shape: a loss never broadcasts.
Tensor squared_error(const Tensor& prediction, const Tensor& target);
Tensor mean_squared_error(const Tensor& prediction, const Tensor& target);

/// PPO's objective for each sample: ratio times advantage, with nothing gained by a ratio further than
/// `clip` from 1.
Tensor clipped_surrogate(const Tensor& ratio, const Tensor& advantages, const Operand& clip);

}  // namespace pullback
