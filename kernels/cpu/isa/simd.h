#pragma once

#include <cstring>

#ifdef PULLBACK_ONE_LANE
#include <pullback/kernels/cpu/isa/one_lane.h>
#else
#include <pullback/kernels/cpu/isa/packs.h>
#endif

namespace pullback::kernels::cpu::PULLBACK_ISA {

PULLBACK_SHARED int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
PULLBACK_SHARED int64_t divided_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Transposes `rows` by `columns` values, between matrices whose rows start the given pitches apart.
template <class T>
void transpose_block(const T* in, int64_t in_pitch, T* out, int64_t out_pitch, int64_t rows,
                     int64_t columns) {
  using S = Simd<T>;
  constexpr int kLanes = S::kLanes;
  const int64_t whole_rows = rows / kLanes * kLanes, whole_columns = columns / kLanes * kLanes;
  for (int64_t row = 0; row < whole_rows; row += kLanes) {
    for (int64_t column = 0; column < whole_columns; column += kLanes)
      S::transpose(in + row * in_pitch + column, in_pitch, out + column * out_pitch + row, out_pitch);
  }
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = column < whole_columns ? whole_rows : 0; row < rows; ++row) {
      out[column * out_pitch + row] = in[row * in_pitch + column];
    }
  }
}

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
