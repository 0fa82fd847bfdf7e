#pragma once

#include <cstdint>

#include <pullback/kernels/portable.h>

namespace pullback::kernels {

/// The bits of the nearest bfloat16, as a float32, for one number's bits or a pack of them. As in the
/// processors that have it, ties go to even and denormals to 0.
template <class Bits>
PULLBACK_SHARED Bits rounded_to_bfloat16(Bits bits) {
  constexpr uint32_t kSign = 0x8000'0000, kExponent = 0x7f80'0000, kQuiet = 0x0040'0000, kKept = 0xffff'0000;
  const Bits nearest = (bits & ~kSign) > kExponent ? bits | kQuiet : bits + 0x7fff + (bits >> 16 & 1);
  return (bits & kExponent) == 0 ? bits & kSign : nearest & kKept;
}

}  // namespace pullback::kernels
