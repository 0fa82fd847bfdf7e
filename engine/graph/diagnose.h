#pragma once

#include <string>

#include <pullback/engine/tensor.h>

namespace pullback {

/// Follows the recorded history of `x` back to the op where its NaN or infinity first arose, and says so in
/// a sentence. Returns an empty string if `x` is finite.
std::string non_finite_origin(const Tensor& x);
/// That op's result; or, if a NaN came of an infinity that an earlier op made, that one's. Empty if `x` is
/// finite.
Tensor non_finite_source(const Tensor& x);

/// The elements of any tensor, on the host.
std::vector<double> values_of(const Tensor& x);
/// The index, along each axis, of the element at this position.
Shape unravel(int64_t position, Shape shape);

/// Throws the error that explains why the launch for this node failed.
[[noreturn]] void report_failure(const Node& node);

}  // namespace pullback
