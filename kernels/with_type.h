#pragma once

#include <pullback/kernels/dtype.h>

namespace pullback {

/// Calls `f` with a zero of the C++ type that `dtype` stands for.
PULLBACK_CALLS_EITHER_SIDE
template <class F>
PULLBACK_SHARED auto with_type(DType dtype, F&& f) {
  switch (dtype) {
    case DType::float32: return f(float{});
    case DType::float64: return f(double{});
    case DType::int32: return f(int32_t{});
    case DType::int64: return f(int64_t{});
    case DType::uint8: return f(std::uint8_t{});
    case DType::boolean: break;
  }
  return f(bool{});
}

}  // namespace pullback
