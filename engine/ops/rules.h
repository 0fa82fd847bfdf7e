#pragma once

#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>
#include <pullback/kernels/error.h>

// What the ops' shape and type rules share.
namespace pullback::rules {

/// Throws "add: float32[3] and float32[4] cannot be broadcast together".
[[noreturn]] void mismatch(const char* op, const Tensor& a, const Tensor& b, std::string_view problem);

void require_same_dtype(const char* op, const Tensor& a, const Tensor& b);
void require_same_device(const char* op, const Tensor& a, const Tensor& b);
void require_domain(const char* op, const Tensor& x, kernels::Domain domain);

/// Whether an extent is `Shape::kInferred`, which only `reshape` accepts.
bool is_open(const Shape& shape);
/// Returns the shape unless it is open.
const Shape& require_sized(const char* op, const Shape& shape);

/// The shape that both stretch to under NumPy's rule, if there is one.
std::optional<Shape> broadcast(const Shape& a, const Shape& b);

/// The axes as positions, in the order given, with no repeats.
std::vector<int> resolve(const char* op, const Axes& axes, const Shape& shape);

/// The node that writes `rows` over the slices of `array` at `indices` of its first axis. Only variables use
/// this.
Node put(const Tensor& array, const Tensor& indices, const Tensor& rows);

}  // namespace pullback::rules
