#pragma once

#include <pullback/kernels/cpu/isa/gemm_block.h>
#include <pullback/kernels/cpu/isa/gemm_words.h>

// The register-blocked heart of GEMM, where each value that is loaded feeds several multiply-adds.
namespace pullback::kernels::cpu::PULLBACK_ISA {

/// Adds `depth` words of k to a tile, and moves `a` and `b` past them. The depth is at least 1.
template <class Words, class T, int rows, int packs, class... Lanes>
PULLBACK_SHARED void accumulate(Tile<T, rows, packs>& tile, const Block<T>& block, const T*& a, const T*& b,
                                int64_t depth, Lanes... lanes) {
  using S = Simd<T>;
  using Pack = typename S::Pack;
  const int64_t a_pitch = block.a_pitch, a_step = block.a_step, b_pitch = block.b_pitch;
  // With no counter the loop is shorter, which shows when another thread shares the core.
  const T* const end = b + depth * b_pitch;
  do {
    PULLBACK_UNROLLED for (int turn = 0; turn < Words::kTurns; ++turn) {
      Pack from_b[packs];
      PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) from_b[j] = S::load(b + tile.offset(j), lanes...);
      PULLBACK_UNROLLED for (int i = 0; i < rows; ++i) {
        const Pack from_a = S::splat(a[i * a_pitch]);
        PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) tile.sum(i, j) =
            Words::add(turn, from_a, from_b[j], tile.sum(i, j));
      }
    }
    a += a_step;
    b += b_pitch;
  } while (b != end);
}

/// Computes tiles of `rows` by `packs`, from `row` down for as long as they fit, and returns the next row.
template <class Words, int rows, int packs, class T, class... Lanes>
[[gnu::noinline, gnu::flatten]] int64_t tiles(const Block<T>& block, int64_t row, int64_t column,
                                              Lanes... lanes) {
  Tile<T, rows, packs> tile(block, column);
  for (; row + rows <= block.rows; row += rows) {
    const T *a = block.a + row * block.a_pitch, *b = block.b + column;
    tile.begin(row, lanes...);
    accumulate<Words>(tile, block, a, b, block.depth, lanes...);
    tile.end(row, lanes...);
  }
  return row;
}

// The widest tile, in packs, and the tallest for each width: what fits in the vector registers beside one
// row of b and one value of a.
#if defined(__AVX512F__)
inline constexpr int kWidestTile = 4;
inline constexpr int kTallestTile[] = {0, 8, 8, 8, 6};
#elif defined(__aarch64__)
// NEON multiplies by one lane of a register, and in-order cores want a whole column of a loaded early. With
// room for that column, nothing spills: rows * packs + rows + packs is at most 32.
inline constexpr int kWidestTile = 4;
inline constexpr int kTallestTile[] = {0, 8, 8, 7, 5};
#else
inline constexpr int kWidestTile = 3;
inline constexpr int kTallestTile[] = {0, 8, 6, 4};
#endif

/// Covers one strip of columns, in the tallest tiles that fit.
template <class T, int packs, class... Lanes>
PULLBACK_SHARED void strip(const Block<T>& block, int64_t column, Lanes... lanes) {
  constexpr int kTallest = kTallestTile[packs];
  int64_t row = 0;
  if (block.rows >= kTallest) row = tiles<WholeWords<T>, kTallest, packs>(block, row, column, lanes...);
  if (block.rows - row >= 4) row = tiles<WholeWords<T>, 4, packs>(block, row, column, lanes...);
  if (block.rows - row == 3) row = tiles<WholeWords<T>, 3, packs>(block, row, column, lanes...);
  if (block.rows - row == 2) row = tiles<WholeWords<T>, 2, packs>(block, row, column, lanes...);
  if (block.rows - row == 1) tiles<WholeWords<T>, 1, packs>(block, row, column, lanes...);
}

/// Needs a depth of at least 1.
template <class T>
[[gnu::noinline, gnu::flatten]] void multiply_block(const Block<T>& block) {
  constexpr int64_t kLanes = Simd<T>::kLanes;
  if (block.columns < kLanes) return strip<T, 1>(block, 0, block.columns);
  if (block.columns == kLanes) return strip<T, 1>(block, 0);
  int64_t column = 0;
  // A last strip of one pack would be bound by its loads, and could not overlap, so none is left over.
  const auto takes = [&](int64_t packs) {
    const int64_t left = (block.columns - column + kLanes - 1) / kLanes;
    return left == packs || left > packs + 1;
  };
  // A single row needs eight chains in flight to hide the multiply-add's latency.
  for (; block.rows == 1 && takes(8); column += 8 * kLanes) tiles<WholeWords<T>, 1, 8>(block, 0, column);
  for (; takes(kWidestTile); column += kWidestTile * kLanes) strip<T, kWidestTile>(block, column);
  for (; kWidestTile > 3 && takes(3); column += 3 * kLanes) strip<T, 3>(block, column);
  for (; takes(2); column += 2 * kLanes) strip<T, 2>(block, column);
}

// These take long to compile, so gemm.cpp does it for all.
extern template void multiply_block(const Block<float>&);
extern template void multiply_block(const Block<double>&);

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
