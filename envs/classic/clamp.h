#pragma once

#include <pullback/envs/environment.h>

namespace pullback::detail {

/// `std::clamp`, which a GPU cannot call.
template <class T>
PULLBACK_SHARED T clamp(T value, T low, T high) {
  return value < low ? low : value > high ? high : value;
}

}  // namespace pullback::detail
