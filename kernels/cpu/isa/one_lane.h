#pragma once

#include <pullback/kernels/elementwise.h>
#include <pullback/kernels/scalar_math.h>

namespace pullback::kernels::cpu::PULLBACK_ISA {

/// Packs of one number, for a compiler without vector types, or a processor that Eigen does not know.
template <class T>
struct Simd : ScalarMath<T> {
  using Pack = T;
  static constexpr int kLanes = 1;

  static PULLBACK_SHARED T splat(T value) { return value; }
  static PULLBACK_SHARED T lane(T a, int) { return a; }
  static PULLBACK_SHARED T load(const T* from, int64_t count = 1) { return count > 0 ? *from : T{}; }
  static PULLBACK_SHARED void store(T* to, T value, int64_t count = 1) {
    if (count > 0) *to = value;
  }
  static PULLBACK_SHARED T multiply_add(T a, T b, T c) { return a * b + c; }
  static PULLBACK_SHARED T sum(T a) { return a; }

  static PULLBACK_SHARED void tanh_in_place(T* values, int64_t count) {
    for (int64_t at = 0; at < count; ++at) values[at] = ScalarMath<T>::tanh(values[at]);
  }
  template <ElementOp op>
  static PULLBACK_SHARED T apply(T a, T b = 0) {
    return Formula<op>::template apply<Simd>(a, b);
  }
  static PULLBACK_SHARED void transpose(const T* in, int64_t, T* out, int64_t) { *out = *in; }
};

using BitsPack = uint32_t;
using HalvesPack = uint16_t;

PULLBACK_SHARED HalvesPack low_halves(BitsPack bits) { return static_cast<HalvesPack>(bits); }

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
