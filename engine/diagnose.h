#pragma once

#include <string>

#include <pullback/engine/tensor.h>

namespace pullback {

/// Follows the recorded history of `x` back to the op where its NaN or infinity first arose, and says so in
/// a sentence. Returns an empty string if `x` is finite.
std::string non_finite_origin(const Tensor& x);

/// Throws the error that explains why the launch for this node failed.
[[noreturn]] void report_failure(const Node& node);

}  // namespace pullback
