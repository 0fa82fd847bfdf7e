#pragma once

#include <pullback/kernels/error.h>

namespace pullback {

/// A count that was read as a double. One that came from a file may be anything, and casting that is
/// undefined.
inline int64_t as_count(double value) {
  if (!(value >= 0 && value <= 0x1p53)) fail("a count must be from 0 to 2^53, but one is ", value);
  return static_cast<int64_t>(value);
}

}  // namespace pullback
