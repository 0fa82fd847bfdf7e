// Chooses a path for a product: tiles in cache-sized blocks, packed, transposed, as dots, or skipping zeros.
#include <pullback/kernels/cpu/isa/entry_points.h>
#include <pullback/kernels/cpu/isa/gemm_finish.h>
#include <pullback/kernels/cpu/isa/gemm_packed.h>
#include <pullback/kernels/cpu/isa/gemm_shallow.h>
#include <pullback/kernels/cpu/isa/gemm_sparse.h>
#include <pullback/kernels/cpu/isa/gemm_tiles.h>
#include <pullback/kernels/cpu/workspace.h>

namespace pullback::kernels::cpu::PULLBACK_ISA {

template void multiply_block(const Block<float>&);
template void multiply_block(const Block<double>&);

namespace {

template <class T>
void multiply_and_finish(const Block<T>& block) {
  if constexpr (std::is_same_v<T, float>) {
    const bool is_shallow = block.depth <= kShallow && block.columns >= Simd<T>::kLanes && !block.resume;
    is_shallow ? multiply_shallow(block) : multiply_block(block);
  } else {
    multiply_block(block);
  }
  finish_if_tanh(block);
}

/// For a b that is small, or used by few rows. Blocks keep a panel of b in L1 while rows of a pass by. The
/// panel is copied only if b is transposed, or if its rows are so far apart that they would crowd a few of
/// the cache's sets, or the TLB.
template <class T>
[[gnu::noinline, gnu::flatten]] void multiply_in_panels(const Block<T>& whole, bool transpose_b) {
  constexpr int64_t kPanel = kPanelBytes / sizeof(T);
  constexpr int64_t kLanes = Simd<T>::kLanes, kWidth = kWidestTile * kLanes,
                    kWide = (kWidestTile == 3 ? 4 : 2) * kWidth;
  const int64_t pitch_bytes = whole.b_pitch * sizeof(T);
  const bool crowds = pitch_bytes % 256 == 0 || pitch_bytes > 1024;
  const bool copies = transpose_b || (crowds && whole.columns > kWide && whole.rows >= 32);
  const int64_t widest = copies ? kWidth : whole.columns;
  // How much of the cache each k takes. A strip that is read in place shares its lines with its neighbours.
  constexpr int64_t kStraggling = 96 / sizeof(T);
  const int64_t deepest = kPanel / (copies ? kWidth : crowds ? smaller(widest, kWide) : kWidth + kStraggling);
  const int64_t slices = (whole.depth + deepest - 1) / deepest;
  const int64_t depth = (whole.depth + slices - 1) / slices;
  alignas(64) T panel[kPanel];
  for (int64_t row = 0; row < whole.rows; row += kPanelRows) {
    for (int64_t k = 0; k < whole.depth; k += depth) {
      for (int64_t column = 0, width = 0; column < whole.columns; column += width) {
        // The last panel is never left with a single pack.
        const int64_t left = whole.columns - column;
        width = left <= widest ? left : left <= widest + kLanes ? widest - kLanes : widest;
        Block<T> block = whole.part({row, kPanelRows}, {column, width}, {k, depth}, transpose_b);
        if (transpose_b) {
          transpose_block(block.b, whole.b_pitch, panel, kWidth, block.columns, block.depth);
        } else if (copies) {
          for (int64_t i = 0; i < block.depth; ++i) {
            const T* from = block.b + i * whole.b_pitch;
            block.columns == kWidth ? std::memcpy(panel + i * kWidth, from, kWidth * sizeof(T))
                                    : std::memcpy(panel + i * kWidth, from, block.columns * sizeof(T));
          }
        }
        if (copies) block.b = panel, block.b_pitch = kWidth;
        multiply_and_finish(block);
      }
    }
  }
}

template <int rows, class T>
PULLBACK_SHARED void dot_rows(const Block<T>& block, int64_t row, int64_t column, const T* b) {
  using S = Simd<T>;
  const T* a = block.a + row * block.a_pitch;
  typename S::Pack sums[rows] = {};
  const auto add = [&](int64_t k, auto... lanes) {
    const auto from_b = S::load(b + k, lanes...);
    for (int i = 0; i < rows; ++i) {
      sums[i] = S::multiply_add(S::load(a + i * block.a_pitch + k, lanes...), from_b, sums[i]);
    }
  };
  int64_t k = 0;
  for (; k + S::kLanes <= block.depth; k += S::kLanes) add(k);
  if (k < block.depth) add(k, block.depth - k);
  for (int i = 0; i < rows; ++i) {
    T& c = block.c[(row + i) * block.c_pitch + column];
    c = block.resume ? c + S::sum(sums[i]) : S::sum(sums[i]);
    if (block.addend != nullptr) c += block.addend[(row + i) * block.addend_pitch + column];
  }
}

constexpr int64_t kLongestDot = 2048;

/// For a few outputs, as in a network's last layer: lanes run along k instead of standing idle along n.
template <class T>
[[gnu::noinline, gnu::flatten]] void multiply_as_dots(Block<T>& block, bool transpose_b) {
  alignas(64) T gathered[kLongestDot];
  for (int64_t column = 0; column < block.columns; ++column) {
    const T* b = transpose_b ? block.b + column * block.b_pitch : block.columns == 1 ? block.b : gathered;
    if (b == gathered) {
      for (int64_t k = 0; k < block.depth; ++k) gathered[k] = block.b[k * block.b_pitch + column];
    }
    int64_t row = 0;
    for (; row + 4 <= block.rows; row += 4) dot_rows<4>(block, row, column, b);
    for (; row < block.rows; ++row) dot_rows<1>(block, row, column, b);
  }
  block.addend = nullptr;
  finish_in_place(block);
}

/// For a transposed a and a few outputs, as in the last layer's weight gradient: cᵀ = bᵀ a fills the lanes.
template <class T>
[[gnu::noinline, gnu::flatten]] void multiply_transposed(const Block<T>& whole, bool transpose_b) {
  constexpr int64_t kWidth = 256;
  alignas(64) T turned[Simd<T>::kLanes * kWidth];
  for (int64_t row = 0; row < whole.rows; row += kWidth) {
    const int64_t width = smaller(kWidth, whole.rows - row);
    T* c = whole.c + row * whole.c_pitch;
    if (whole.resume) transpose_block(c, whole.c_pitch, turned, kWidth, width, whole.columns);
    multiply_block<T>({.a = whole.b,
                       .a_pitch = transpose_b ? whole.b_pitch : 1,
                       .a_step = transpose_b ? 1 : whole.b_pitch,
                       .b = whole.a + row,
                       .b_pitch = whole.a_step,
                       .c = turned,
                       .c_pitch = kWidth,
                       .rows = whole.columns,
                       .columns = width,
                       .depth = whole.depth,
                       .resume = whole.resume});
    transpose_block(turned, kWidth, c, whole.c_pitch, whole.columns, width);
  }
  finish_in_place(whole);
}

/// `block` is the launch's part of one of its matrices.
template <class T>
PULLBACK_SHARED void multiply_by_best_path(const Gemm& kernel, Block<T> block, bool transpose_b) {
  constexpr int64_t kLanes = Simd<T>::kLanes, kHorizontalSum = 7;  // In the time of one multiply-add
  const int64_t m = block.rows, n = kernel.n, k = kernel.k;
  if (k == 0) {
    for (int64_t row = 0; row < m && !block.resume; ++row)
      std::memset(block.c + row * n, 0, block.columns * sizeof(T));
    return finish_in_place(block);
  }
  if constexpr (std::is_same_v<T, float>) {
    if (kernel.precision == Precision::bfloat16) return multiply_in_bfloat16(block, transpose_b);
  }
  if constexpr (kCanSkipZeros<T>) {
    if (has_zeros_to_skip(block)) {
      multiply_skipping_zeros(block, transpose_b);
      return finish_if_tanh(block);
    }
  }
  if (!kernel.transpose_a && n * (k / kLanes + kHorizontalSum) < k && (n == 1 || k <= kLongestDot)) {
    multiply_as_dots(block, transpose_b);
  } else if (kernel.transpose_a && n < kLanes && m > 2 * n) {
    multiply_transposed(block, transpose_b);
  } else if (!transpose_b && m <= kPanelRows && k * n * int64_t{sizeof(T)} <= kPanelBytes) {
    multiply_and_finish(block);
  } else if (n >= kLeastPackedColumns && k >= 96 && m >= (transpose_b ? 64 : 16)) {
    multiply_packed(block, transpose_b);
  } else {
    multiply_in_panels(block, transpose_b);
  }
}

template <class T>
void multiply(const Gemm& kernel, Arguments arguments) {
  const int64_t m = kernel.m, n = kernel.n, k = kernel.k;
  // A single row or column is its own transpose.
  const bool transpose_a = kernel.transpose_a, transpose_b = kernel.transpose_b && n > 1 && k > 1;
  const auto* a = static_cast<const T*>(*arguments++);
  const auto* b = static_cast<const T*>(*arguments++);
  const auto* addend = static_cast<const T*>(kernel.addend == Gemm::Addend::none ? nullptr : *arguments++);
  const auto* saved = static_cast<const T*>(kernel.reads_saved() ? *arguments++ : nullptr);
  auto* c = static_cast<T*>(*arguments);
  const int64_t addend_pitch = kernel.addend == Gemm::Addend::matrix ? n : 0;
  if (m == 0 || n == 0) return;

  for (int64_t i = 0; i < kernel.batch; ++i) {
    const Block<T> whole{.a = a + i * m * k,
                         .a_pitch = transpose_a ? 1 : k,
                         .a_step = transpose_a ? m : 1,
                         .b = b + i * k * n,
                         .b_pitch = transpose_b ? k : n,
                         .c = c + i * m * n,
                         .c_pitch = n,
                         .rows = m,
                         .columns = n,
                         .depth = k,
                         .resume = kernel.resume,
                         .addend = addend == nullptr ? nullptr : addend + i * m * addend_pitch,
                         .addend_pitch = addend_pitch,
                         .finish = kernel.finish,
                         .saved = saved == nullptr ? nullptr : saved + i * m * n};
    multiply_by_best_path(kernel, whole.part(kernel.rows, kernel.columns, {0, k}, transpose_b), transpose_b);
  }
}

}  // namespace

void gemm(const Gemm& kernel, Arguments arguments) {
  kernel.dtype == DType::float32 ? multiply<float>(kernel, arguments) : multiply<double>(kernel, arguments);
}

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
