#pragma once

#include <pullback/kernels/cpu/isa/simd.h>
#include <pullback/kernels/kernel.h>

// The register-blocked heart of GEMM. A tile of c stays in registers while k runs, each element one chain
// of multiply-adds in k's order, so the tile's shape never changes a bit of the result.
namespace pullback::kernels::cpu::PULLBACK_ISA {

/// A block of a product. `b` has dense rows; `a` may have any strides.
template <class T>
struct Block {
  const T* a;
  int64_t a_pitch, a_step;  ///< From one row to the next, and from one k to the next
  const T* b;
  int64_t b_pitch;
  T* c;
  int64_t c_pitch;
  int64_t rows, columns, depth;
  bool resume = false;
  const T* addend = nullptr;
  int64_t addend_pitch = 0;
  Gemm::Finish finish = Gemm::Finish::none;
  const T* saved = nullptr;  ///< Laid out like c
};

/// Applies `finish` to `sums`, exactly as the separate elementwise ops would.
template <Gemm::Finish finish, class T, class... Lanes>
PULLBACK_SHARED auto finished(typename Simd<T>::Pack sums, const T* saved, int64_t at, Lanes... lanes) {
  using S = Simd<T>;
  using Pack = typename S::Pack;
  if constexpr (finish == Gemm::Finish::none) {
    return sums;
  } else if constexpr (finish == Gemm::Finish::relu) {
    return S::template apply<ElementOp::relu>(sums);
  } else if constexpr (finish == Gemm::Finish::tanh) {
    return S::template apply<ElementOp::tanh>(sums);
  } else if constexpr (finish == Gemm::Finish::relu_slope) {
    return S::load(saved + at, lanes...) == Pack{} ? Pack{} : sums;
  } else {
    const Pack y = S::load(saved + at, lanes...);
    return sums * (T{1} - y * y);
  }
}

#define PULLBACK_UNROLLED _Pragma("GCC unroll 16")

/// Computes tiles of `rows` by `packs`, from `row` down for as long as they fit, and returns the next row.
/// A last pack that would not fit overlaps its neighbour, and both write the same values there. With `lanes`,
/// the one pack is partial. Tanh is left to the caller: it needs the registers.
template <class T, int rows, int packs, class... Lanes>
__attribute__((noinline, flatten)) int64_t tiles(const Block<T>& block, int64_t row, int64_t column,
                                                 Lanes... lanes) {
  using S = Simd<T>;
  using Pack = typename S::Pack;
  const int64_t a_pitch = block.a_pitch, a_step = block.a_step, b_pitch = block.b_pitch,
                c_pitch = block.c_pitch;
  const int64_t last = packs == 1 ? 0 : smaller((packs - 1) * S::kLanes, block.columns - column - S::kLanes);
  const auto offset = [=](int pack) __attribute__((always_inline)) {
    return pack == packs - 1 ? last : pack * S::kLanes;
  };
  for (; row + rows <= block.rows; row += rows) {
    Pack sums[rows][packs];
    const auto each = [&](auto f) __attribute__((always_inline)) {
      PULLBACK_UNROLLED for (int i = 0; i < rows; ++i) {
        PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) f(sums[i][j], i, offset(j));
      }
    };
    const int64_t corner = row * c_pitch + column;
    T* const c = block.c + corner;
    if (block.resume) {
      each([&](Pack& sum, int i, int64_t j) { sum = S::load(c + i * c_pitch + j, lanes...); });
    } else {
      each([&](Pack& sum, int, int64_t) { sum = Pack{}; });
    }

    const T* a = block.a + row * a_pitch;
    const T* b = block.b + column;
    // With no counter the loop is shorter, which shows when another thread shares the core.
    const T* const end = b + block.depth * b_pitch;
    do {
      Pack from_b[packs];
      PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) from_b[j] = S::load(b + offset(j), lanes...);
      PULLBACK_UNROLLED for (int i = 0; i < rows; ++i) {
        const Pack from_a = S::splat(a[i * a_pitch]);
        PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) sums[i][j] =
            S::multiply_add(from_a, from_b[j], sums[i][j]);
      }
      a += a_step;
      b += b_pitch;
    } while (b != end);

    if (block.addend != nullptr) {
      const int64_t pitch = block.addend_pitch;
      const T* addend = block.addend + row * pitch + column;
      each([&](Pack& sum, int i, int64_t j) { sum += S::load(addend + i * pitch + j, lanes...); });
    }
    const T* const saved = block.saved;
    const auto store = [&]<Gemm::Finish finish>() __attribute__((always_inline)) {
      each([&](Pack& sum, int i, int64_t j) {
        const int64_t at = i * c_pitch + j;
        S::store(c + at, finished<finish>(sum, saved, corner + at, lanes...), lanes...);
      });
    };
    switch (block.finish) {
      case Gemm::Finish::relu: store.template operator()<Gemm::Finish::relu>(); break;
      case Gemm::Finish::relu_slope: store.template operator()<Gemm::Finish::relu_slope>(); break;
      case Gemm::Finish::tanh_slope: store.template operator()<Gemm::Finish::tanh_slope>(); break;
      default: store.template operator()<Gemm::Finish::none>();
    }
  }
  return row;
}

#undef PULLBACK_UNROLLED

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
  if (block.rows >= kTallest) row = tiles<T, kTallest, packs>(block, row, column, lanes...);
  if (block.rows - row >= 4) row = tiles<T, 4, packs>(block, row, column, lanes...);
  if (block.rows - row == 3) row = tiles<T, 3, packs>(block, row, column, lanes...);
  if (block.rows - row == 2) row = tiles<T, 2, packs>(block, row, column, lanes...);
  if (block.rows - row == 1) tiles<T, 1, packs>(block, row, column, lanes...);
}

/// Needs a depth of at least 1.
template <class T>
PULLBACK_SHARED void multiply_block(const Block<T>& block) {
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
  for (; block.rows == 1 && takes(8); column += 8 * kLanes) tiles<T, 1, 8>(block, 0, column);
  for (; takes(kWidestTile); column += kWidestTile * kLanes) strip<T, kWidestTile>(block, column);
  for (; kWidestTile > 3 && takes(3); column += 3 * kLanes) strip<T, 3>(block, column);
  for (; takes(2); column += 2 * kLanes) strip<T, 2>(block, column);
}

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
