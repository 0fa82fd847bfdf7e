// GEMM through shared memory, with a tile of c in each thread's registers and the epilogue applied before
// c is stored. A product with few tiles and a long k, as a weight gradient has, is split along k.
#include <pullback/cuda/kernels/launch.cuh>
#include <pullback/kernels/scalar_math.h>

namespace pullback::cuda {
namespace {

using kernels::ElementOp;
using kernels::Gemm;

constexpr int kDepth = 16;  // How much of k a block holds at once

template <class T>
struct Product {
  Gemm gemm;
  const T *a, *b, *addend, *saved;
  T* c;
  T* partials;  ///< One whole c for each split, if there is more than one
  int64_t splits, split_depth;
};

template <class T>
Product<T> product_of(const Gemm& gemm, const Call& call) {
  Product<T> product{};
  size_t next = 0;
  product.gemm = gemm;
  product.a = call.at<T>(next++);
  product.b = call.at<T>(next++);
  if (gemm.addend != Gemm::Addend::none) product.addend = call.at<T>(next++);
  if (gemm.reads_saved()) product.saved = call.at<T>(next++);
  product.c = call.at<T>(next);
  return product;
}

template <class T>
__device__ T finished(const Product<T>& product, T sum, int64_t at, int64_t column) {
  using Math = kernels::ScalarMath<T>;
  if (product.addend != nullptr)
    sum += product.addend[product.gemm.addend == Gemm::Addend::row ? column : at];
  switch (product.gemm.finish) {
    case Gemm::Finish::relu: return kernels::Formula<ElementOp::relu>::apply<Math>(sum);
    case Gemm::Finish::tanh: return kernels::Formula<ElementOp::tanh>::apply<Math>(sum);
    case Gemm::Finish::relu_slope: return product.saved[at] == 0 ? 0 : sum;
    case Gemm::Finish::tanh_slope: return sum * (1 - product.saved[at] * product.saved[at]);
    default: return sum;
  }
}

/// A block computes `rows` by `columns` of c, and each of its threads `own_rows` by `own_columns`.
template <int rows, int columns, int own_rows, int own_columns>
struct TileShape {
  static constexpr int kRows = rows, kColumns = columns, kOwnRows = own_rows, kOwnColumns = own_columns;
  static_assert(rows / own_rows * (columns / own_columns) == kThreads);
};

/// A panel is `width` by `kDepth` of one operand, with k outermost. Four spare columns keep its rows aligned
/// for wide loads, and spread a transposing store over the banks.
template <class T, int width>
using Panel = T[kDepth][width + 4];

/// One thread's share of a panel. It is fetched into registers while the panel before it is being multiplied.
template <class T, int width>
class PanelLoader {
 public:
  /// The operand is `extent` by k, and neighbouring threads read neighbouring addresses whichever way it
  /// lies.
  __device__ PanelLoader(const T* operand, int64_t first, int64_t extent, int64_t k, bool k_is_inner)
      : origin_(operand + (k_is_inner ? first * k : first)),
        pitch_(k_is_inner ? k : extent),
        valid_(static_cast<int>(smaller(width, extent - first))),
        k_is_inner_(k_is_inner) {}

  __device__ void fetch(int64_t begin, int64_t end) {
#pragma unroll
    for (int i = 0; i < kShare; ++i) {
      const int64_t k = begin + depth(i);
      const bool inside = exists(i) && across(i) < valid_ && k < end;
      held_[i] = inside ? origin_[k_is_inner_ ? across(i) * pitch_ + k : k * pitch_ + across(i)] : T{};
    }
  }

  __device__ void store(Panel<T, width>& panel) const {
#pragma unroll
    for (int i = 0; i < kShare; ++i) {
      if (exists(i)) panel[depth(i)][across(i)] = held_[i];
    }
  }

 private:
  static constexpr int kShare = (width * kDepth + kThreads - 1) / kThreads;

  static __device__ int element(int i) { return i * kThreads + static_cast<int>(threadIdx.x); }
  static __device__ bool exists(int i) { return width * kDepth >= kThreads || element(i) < width * kDepth; }
  __device__ int depth(int i) const { return k_is_inner_ ? element(i) % kDepth : element(i) / width; }
  __device__ int across(int i) const { return k_is_inner_ ? element(i) / kDepth : element(i) % width; }

  const T* origin_;
  int64_t pitch_;
  int valid_;
  bool k_is_inner_;
  T held_[kShare];
};

template <class T, class Shape>
__global__ void __launch_bounds__(kThreads) multiply(const __grid_constant__ Product<T> product) {
  __shared__ __align__(16) Panel<T, Shape::kRows> a_panel;
  __shared__ __align__(16) Panel<T, Shape::kColumns> b_panel;
  const Gemm& gemm = product.gemm;
  const auto across = static_cast<unsigned>(ceil_div(gemm.n, Shape::kColumns));
  const auto tiles = across * static_cast<unsigned>(ceil_div(gemm.m, Shape::kRows));
  const unsigned tile = blockIdx.x % tiles, job = blockIdx.x / tiles,
                 splits = static_cast<unsigned>(product.splits);
  const int64_t matrix = job / splits, split = job % splits;
  const int64_t top = int64_t{tile / across} * Shape::kRows, left = int64_t{tile % across} * Shape::kColumns;
  const int64_t begin = split * product.split_depth, end = smaller(gemm.k, begin + product.split_depth);
  constexpr int kThreadsAcross = Shape::kColumns / Shape::kOwnColumns;
  const int own_top = static_cast<int>(threadIdx.x) / kThreadsAcross * Shape::kOwnRows;
  const int own_left = static_cast<int>(threadIdx.x) % kThreadsAcross * Shape::kOwnColumns;

  PanelLoader<T, Shape::kRows> a(product.a + matrix * gemm.m * gemm.k, top, gemm.m, gemm.k,
                                 !gemm.transpose_a);
  PanelLoader<T, Shape::kColumns> b(product.b + matrix * gemm.k * gemm.n, left, gemm.n, gemm.k,
                                    gemm.transpose_b);
  T sums[Shape::kOwnRows][Shape::kOwnColumns] = {};
  a.fetch(begin, end);
  b.fetch(begin, end);
  for (int64_t k = begin; k < end; k += kDepth) {
    a.store(a_panel);
    b.store(b_panel);
    __syncthreads();
    a.fetch(k + kDepth, end);
    b.fetch(k + kDepth, end);
#pragma unroll
    for (int depth = 0; depth < kDepth; ++depth) {
#pragma unroll
      for (int i = 0; i < Shape::kOwnRows; ++i) {
#pragma unroll
        for (int j = 0; j < Shape::kOwnColumns; ++j) {
          sums[i][j] = std::fma(a_panel[depth][own_top + i], b_panel[depth][own_left + j], sums[i][j]);
        }
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < Shape::kOwnRows; ++i) {
#pragma unroll
    for (int j = 0; j < Shape::kOwnColumns; ++j) {
      const int64_t row = top + own_top + i, column = left + own_left + j;
      if (row >= gemm.m || column >= gemm.n) continue;
      const int64_t at = (matrix * gemm.m + row) * gemm.n + column;
      if (splits > 1) {
        product.partials[split * gemm.batch * gemm.m * gemm.n + at] = sums[i][j];
      } else {
        product.c[at] = finished(product, gemm.resume ? product.c[at] + sums[i][j] : sums[i][j], at, column);
      }
    }
  }
}

/// Adds the splits in order, and applies the epilogue.
template <class T>
__global__ void __launch_bounds__(kThreads) combine_splits(const __grid_constant__ Product<T> product) {
  const Gemm& gemm = product.gemm;
  const int64_t at = thread_number(), count = gemm.batch * gemm.m * gemm.n;
  if (at >= count) return;
  T sum = gemm.resume ? product.c[at] : T{};
#pragma unroll 8
  for (int64_t split = 0; split < product.splits; ++split) sum += product.partials[split * count + at];
  product.c[at] = finished(product, sum, at, at % gemm.n);
}

/// About two blocks for each multiprocessor of a large card.
constexpr int64_t kEnoughBlocks = 256, kShallowestSplit = 256;

template <class Shape>
int64_t count_tiles(const Gemm& gemm) {
  return gemm.batch * ceil_div(gemm.m, Shape::kRows) * ceil_div(gemm.n, Shape::kColumns);
}

template <class T, class Shape>
Routine tiled(const Gemm& gemm) {
  const int64_t tiles = count_tiles<Shape>(gemm), count = gemm.batch * gemm.m * gemm.n;
  const int64_t splits =
      std::max<int64_t>(1, std::min(kEnoughBlocks / std::max<int64_t>(tiles, 1), gemm.k / kShallowestSplit));
  const auto queue = [=](const Call& call) {
    Product<T> product = product_of<T>(gemm, call);
    product.partials = static_cast<T*>(call.workspace);
    product.splits = splits;
    product.split_depth = ceil_div(gemm.k, splits * kDepth) * kDepth;
    launch(multiply<T, Shape>, tiles * splits, call.stream, product);
    if (splits > 1) launch_each(combine_splits<T>, count, call.stream, product);
  };
  return {queue, splits > 1 ? splits * count * size_of(gemm.dtype) : 0};
}

template <class T>
Routine choose_tiles(const Gemm& gemm) {
  using Tall = TileShape<128, 64, 8, 4>;
  if (gemm.n <= 8) return tiled<T, TileShape<64, 8, 2, 1>>(gemm);
  if (gemm.m <= 8) return tiled<T, TileShape<8, 64, 1, 2>>(gemm);
  if constexpr (std::is_same_v<T, float>) {
    if (count_tiles<Tall>(gemm) >= kEnoughBlocks) return tiled<T, Tall>(gemm);
  }
  return tiled<T, TileShape<64, 64, 4, 4>>(gemm);
}

}  // namespace

Routine prepare(const Gemm& kernel) {
  return with_float(kernel.dtype, [&](auto zero) { return choose_tiles<decltype(zero)>(kernel); });
}

void finish_gemm(const Gemm& kernel, const Call& call) {
  if (kernel.addend == Gemm::Addend::none && kernel.finish == Gemm::Finish::none) return;
  with_float(kernel.dtype, [&](auto zero) {
    auto product = product_of<decltype(zero)>(kernel, call);
    product.gemm.resume = true;
    launch_each(combine_splits<decltype(zero)>, kernel.batch * kernel.m * kernel.n, call.stream, product);
  });
}

}  // namespace pullback::cuda
