#pragma once

#include <pullback/kernels/cpu/isa/gemm_block.h>

// For a few inputs, as in a network's first layer, where setting up a tile would take longer than its sums.
namespace pullback::kernels::cpu::PULLBACK_ISA {

inline constexpr int kShallow = 4;

/// A strip of b stays in registers while a few rows pass. A last pack that would not fit overlaps its
/// neighbour.
template <int depth, int packs, Gemm::Finish finish, class T>
PULLBACK_SHARED void multiply_shallow_strip(const Block<T>& block, int64_t first, int64_t end,
                                            int64_t column) {
  using S = Simd<T>;
  using Pack = typename S::Pack;
  int64_t columns[packs];
  Pack from_b[depth][packs];
  PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) {
    columns[j] =
        j + 1 < packs ? column + j * S::kLanes : smaller(column + j * S::kLanes, block.columns - S::kLanes);
    PULLBACK_UNROLLED for (int k = 0; k < depth; ++k) from_b[k][j] =
        S::load(block.b + k * block.b_pitch + columns[j]);
  }
  for (int64_t row = first; row < end; ++row) {
    Pack sums[packs] = {};
    PULLBACK_UNROLLED for (int k = 0; k < depth; ++k) {
      const Pack from_a = S::splat(block.a[row * block.a_pitch + k * block.a_step]);
      PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) sums[j] =
          S::multiply_add(from_a, from_b[k][j], sums[j]);
    }
    if (block.addend != nullptr) {
      const T* addend = block.addend + row * block.addend_pitch;
      PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) sums[j] += S::load(addend + columns[j]);
    }
    PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) {
      const int64_t at = row * block.c_pitch + columns[j];
      S::store(block.c + at, finished<finish>(sums[j], block.saved, at));
    }
  }
}

template <int depth, Gemm::Finish finish, class T>
[[gnu::noinline, gnu::flatten]] void multiply_by_rows(const Block<T> block) {
  // The rows are few enough for the cache lines that two strips share to stay in L1.
  constexpr int64_t kLanes = Simd<T>::kLanes, kRows = 16;
  constexpr int kPacks = kLanes == 16 ? 4 : 2;
  for (int64_t row = 0; row < block.rows; row += kRows) {
    const int64_t end = smaller(row + kRows, block.rows);
    int64_t column = 0;
    for (; column + (kPacks - 1) * kLanes < block.columns; column += kPacks * kLanes)
      multiply_shallow_strip<depth, kPacks, finish>(block, row, end, column);
    for (; column < block.columns; column += kLanes)
      multiply_shallow_strip<depth, 1, finish>(block, row, end, column);
  }
}

/// Needs a depth from 1 to `kShallow`, and at least a pack of columns. Tanh is left to the caller.
template <int depth = 1, class T>
PULLBACK_SHARED void multiply_shallow(const Block<T>& block) {
  if constexpr (depth < kShallow) {
    if (block.depth > depth) return multiply_shallow<depth + 1>(block);
  }
  switch (block.finish) {
    case Gemm::Finish::relu: return multiply_by_rows<depth, Gemm::Finish::relu>(block);
    case Gemm::Finish::relu_slope: return multiply_by_rows<depth, Gemm::Finish::relu_slope>(block);
    case Gemm::Finish::tanh_slope: return multiply_by_rows<depth, Gemm::Finish::tanh_slope>(block);
    default: return multiply_by_rows<depth, Gemm::Finish::none>(block);
  }
}

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
