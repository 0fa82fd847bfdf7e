#pragma once

#include <pullback/kernels/cpu/isa/simd.h>
#include <pullback/kernels/kernel.h>

// What every path of GEMM shares. Each element is one chain of multiply-adds in k's order, so the way in
// which a product is cut into blocks and tiles never changes a bit of the result.
namespace pullback::kernels::cpu::PULLBACK_ISA {

#define PULLBACK_UNROLLED _Pragma("GCC unroll 16")

/// What one panel of b may take of the L1 cache, and of the stack when it is copied.
inline constexpr int64_t kPanelBytes = 24 * 1024;
/// How many rows of a pass by one panel.
inline constexpr int64_t kPanelRows = 384;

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

  /// Intervals are cut off at the block's end. Only the last part along k has the epilogue.
  PULLBACK_SHARED Block part(Interval row, Interval column, Interval k, bool transpose_b) const {
    Block block = *this;
    block.rows = smaller(row.count, rows - row.first);
    block.columns = smaller(column.count, columns - column.first);
    block.depth = smaller(k.count, depth - k.first);
    block.a += row.first * a_pitch + k.first * a_step;
    block.b += transpose_b ? column.first * b_pitch + k.first : k.first * b_pitch + column.first;
    block.c += row.first * c_pitch + column.first;
    block.resume = resume || k.first > 0;
    if (addend != nullptr) block.addend += row.first * addend_pitch + column.first;
    if (saved != nullptr) block.saved += row.first * c_pitch + column.first;
    if (k.first + k.count < depth) block.addend = block.saved = nullptr, block.finish = Gemm::Finish::none;
    return block;
  }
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
  } else if constexpr (finish == Gemm::Finish::relu_slope) {
    return S::load(saved + at, lanes...) == Pack{} ? Pack{} : sums;
  } else {
    static_assert(finish == Gemm::Finish::tanh_slope);
    const Pack y = S::load(saved + at, lanes...);
    return sums * (T{1} - y * y);
  }
}

/// A tile of c, which stays in registers while k runs. A last pack that would not fit overlaps its neighbour,
/// and both write the same values there. With `lanes`, the one pack is partial.
template <class T, int rows, int packs>
class Tile {
 public:
  using S = Simd<T>;
  using Pack = typename S::Pack;

  PULLBACK_SHARED Tile(const Block<T>& block, int64_t column)
      : block_(block),
        column_(column),
        pitch_(block.c_pitch),
        last_(packs == 1 ? 0 : smaller((packs - 1) * S::kLanes, block.columns - column - S::kLanes)) {}

  /// From the tile's first column to a pack's.
  PULLBACK_SHARED int64_t offset(int pack) const { return pack == packs - 1 ? last_ : pack * S::kLanes; }

  template <class... Lanes>
  PULLBACK_SHARED void begin(int64_t row, Lanes... lanes) {
    const T* const c = block_.c + row * pitch_ + column_;
    if (block_.resume) {
      each([&](Pack& sum, int i, int64_t j) { sum = S::load(c + i * pitch_ + j, lanes...); });
    } else {
      each([&](Pack& sum, int, int64_t) { sum = Pack{}; });
    }
  }

  PULLBACK_SHARED Pack& sum(int row, int pack) { return sums_[row][pack]; }

  /// Tanh is left to the caller: it needs the registers.
  template <class... Lanes>
  PULLBACK_SHARED void end(int64_t row, Lanes... lanes) {
    // Turns -0 into 0. After an underflow, the sign would show whether zeros had been added or skipped.
    each([](Pack& sum, int, int64_t) { sum += Pack{}; });
    if (block_.addend != nullptr) {
      const int64_t pitch = block_.addend_pitch;
      const T* addend = block_.addend + row * pitch + column_;
      each([&](Pack& sum, int i, int64_t j) { sum += S::load(addend + i * pitch + j, lanes...); });
    }
    switch (block_.finish) {
      case Gemm::Finish::relu: return store<Gemm::Finish::relu>(row, lanes...);
      case Gemm::Finish::relu_slope: return store<Gemm::Finish::relu_slope>(row, lanes...);
      case Gemm::Finish::tanh_slope: return store<Gemm::Finish::tanh_slope>(row, lanes...);
      default: return store<Gemm::Finish::none>(row, lanes...);
    }
  }

 private:
  template <class F>
  PULLBACK_SHARED void each(F f) {
    PULLBACK_UNROLLED for (int i = 0; i < rows; ++i) {
      PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) f(sums_[i][j], i, offset(j));
    }
  }

  template <Gemm::Finish finish, class... Lanes>
  PULLBACK_SHARED void store(int64_t row, Lanes... lanes) {
    const int64_t corner = row * pitch_ + column_;
    T* const c = block_.c + corner;
    const T* const saved = block_.saved;
    each([&](Pack& sum, int i, int64_t j) {
      const int64_t at = i * pitch_ + j;
      S::store(c + at, finished<finish>(sum, saved, corner + at, lanes...), lanes...);
    });
  }

  const Block<T>& block_;
  int64_t column_, pitch_, last_;
  Pack sums_[rows][packs];
};

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
