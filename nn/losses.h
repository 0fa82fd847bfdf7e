#pragma once

#include <pullback/engine/tensor.h>

namespace pullback {

/// Elementwise, for operands of exactly one shape: a loss never broadcasts.
Tensor squared_error(const Tensor& prediction, const Tensor& target);
Tensor mean_squared_error(const Tensor& prediction, const Tensor& target);

/// Throws in the name of `op`, with both shapes, unless they are equal.
void require_same_shape(const char* op, const Tensor& a, const Tensor& b);

}  // namespace pullback
