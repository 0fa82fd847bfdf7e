#pragma once

#include <pullback/engine/graph/node.h>

namespace pullback {

/// The result of the op that `non_finite_origin` names; or, if a NaN came of an infinity that an earlier op
/// made, that one's. Empty if `x` is finite.
Tensor non_finite_source(const Tensor& x);

/// The elements of any tensor, on the host.
std::vector<double> values_of(const Tensor& x);
/// Their Euclidean norm, which no square can overflow.
double norm_of(std::span<const double> values);
/// The index, along each axis, of the element at this position.
Shape unravel(int64_t position, Shape shape);

/// Throws the error that explains why the launch for this node failed.
[[noreturn]] void report_failure(const Node& node);

}  // namespace pullback
