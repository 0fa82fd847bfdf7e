// GEMM on a GPU, one idea at a time; docs/kernels.md is the guide.
#include <pullback/bench/cuda/kernels.h>
#include <pullback/kernels/cuda/launch.cuh>

namespace pullback::bench {
namespace {

using cuda::ceil_div;
using cuda::kThreads;

/// c = a b, for c of m by n. Beyond their edges a and b read as 0, and c ignores what is written.
struct Matrices {
  const float *a, *b;
  float* c;
  int64_t m, n, k;

  __device__ float from_a(int64_t row, int64_t i) const { return row < m && i < k ? a[row * k + i] : 0; }
  __device__ float from_b(int64_t i, int64_t column) const {
    return i < k && column < n ? b[i * n + column] : 0;
  }
  __device__ void put(int64_t row, int64_t column, float value) const {
    if (row < m && column < n) c[row * n + column] = value;
  }
};

/// A block computes a square of c. Its 256 threads stand 16 by 16, and take k in panels of 16.
constexpr int kSide = 16, kDepth = 16;
static_assert(kSide * kSide == kThreads);

/// Where a thread stands in its block, and where that block's square of `width` begins.
struct Place {
  __device__ Place(const Matrices& p, int width)
      : y(static_cast<int>(threadIdx.x) / kSide),
        x(static_cast<int>(threadIdx.x) % kSide),
        top(blockIdx.x / ceil_div(p.n, width) * width),
        left(blockIdx.x % ceil_div(p.n, width) * width) {}

  int y, x;
  int64_t top, left;
};

__device__ void dot_product(const Matrices& p, int64_t row, int64_t column) {
  if (row >= p.m || column >= p.n) return;
  float sum = 0;
  for (int64_t i = 0; i < p.k; ++i) sum = fmaf(p.a[row * p.k + i], p.b[i * p.n + column], sum);
  p.c[row * p.n + column] = sum;
}

/// 1. The definition, with a thread for each element. Neighbouring threads take different rows, so each of a
/// warp's loads from a is many memory transactions.
__global__ void plain(Matrices p) {
  const Place at(p, kSide);
  dot_product(p, at.top + at.x, at.left + at.y);
}

/// 2. Give neighbouring threads neighbouring columns, so that their loads and stores coalesce.
__global__ void coalesced(Matrices p) {
  const Place at(p, kSide);
  dot_product(p, at.top + at.y, at.left + at.x);
}

/// 3. Bring panels of a and b into shared memory, so that each load from global memory serves 16 threads.
__global__ void shared_panels(Matrices p) {
  __shared__ float a[kSide][kDepth], b[kDepth][kSide];
  const Place at(p, kSide);
  float sum = 0;
  for (int64_t begin = 0; begin < p.k; begin += kDepth) {
    a[at.y][at.x] = p.from_a(at.top + at.y, begin + at.x);
    b[at.y][at.x] = p.from_b(begin + at.y, at.left + at.x);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kDepth; ++i) sum = fmaf(a[at.y][i], b[i][at.x], sum);
    __syncthreads();
  }
  p.put(at.top + at.y, at.left + at.x, sum);
}

/// From here on a thread has 4 by 4 elements of c, and a block 64 by 64.
constexpr int kOwn = 4, kWidth = kSide * kOwn;

struct Tile {
  float sums[kOwn][kOwn] = {};

  /// Adds the outer product of a column of a and a row of b.
  __device__ void add(float4 column, float4 row) {
    const float a[] = {column.x, column.y, column.z, column.w}, b[] = {row.x, row.y, row.z, row.w};
#pragma unroll
    for (int i = 0; i < kOwn * kOwn; ++i)
      sums[i / kOwn][i % kOwn] = fmaf(a[i / kOwn], b[i % kOwn], sums[i / kOwn][i % kOwn]);
  }

  __device__ void put(const Matrices& p, const Place& at) const {
#pragma unroll
    for (int i = 0; i < kOwn * kOwn; ++i)
      p.put(at.top + kOwn * at.y + i / kOwn, at.left + kOwn * at.x + i % kOwn, sums[i / kOwn][i % kOwn]);
  }
};

/// What one thread carries of each panel, from global memory to shared.
struct Share {
  float a[kOwn], b[kOwn];

  __device__ Share(const Matrices& p, const Place& at, int64_t begin) {
#pragma unroll
    for (int j = 0; j < kOwn; ++j) {
      a[j] = p.from_a(at.top + at.y + kSide * j, begin + at.x);
      b[j] = p.from_b(begin + at.y, at.left + at.x + kSide * j);
    }
  }
};

/// 4. Keep a tile of c in each thread's registers, so that 16 multiply-adds take 8 values from shared memory
/// instead of 32.
__global__ void register_tiles(Matrices p) {
  __shared__ float a[kWidth][kDepth], b[kDepth][kWidth];
  const Place at(p, kWidth);
  const int row = kOwn * at.y, column = kOwn * at.x;
  Tile tile;
  for (int64_t begin = 0; begin < p.k; begin += kDepth) {
    const Share share(p, at, begin);
#pragma unroll
    for (int j = 0; j < kOwn; ++j)
      a[at.y + kSide * j][at.x] = share.a[j], b[at.y][at.x + kSide * j] = share.b[j];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kDepth; ++i) {
      tile.add(make_float4(a[row][i], a[row + 1][i], a[row + 2][i], a[row + 3][i]),
               make_float4(b[i][column], b[i][column + 1], b[i][column + 2], b[i][column + 3]));
    }
    __syncthreads();
  }
  tile.put(p, at);
}

/// Both panels with k outermost. Four spare columns spread the stores that transpose a over the banks.
struct alignas(16) Panels {
  float a[kDepth][kWidth + 4], b[kDepth][kWidth];

  __device__ void store(const Share& share, const Place& at) {
#pragma unroll
    for (int j = 0; j < kOwn; ++j)
      a[at.x][at.y + kSide * j] = share.a[j], b[at.y][at.x + kSide * j] = share.b[j];
  }

  __device__ void add_to(Tile& tile, const Place& at) const {
#pragma unroll
    for (int i = 0; i < kDepth; ++i)
      tile.add(reinterpret_cast<const float4*>(a[i])[at.y], reinterpret_cast<const float4*>(b[i])[at.x]);
  }
};

/// 5. Transpose a's panel as it is stored, so that those 8 values are two 128-bit loads.
__global__ void wide_loads(Matrices p) {
  __shared__ Panels panels;
  const Place at(p, kWidth);
  Tile tile;
  for (int64_t begin = 0; begin < p.k; begin += kDepth) {
    panels.store(Share(p, at, begin), at);
    __syncthreads();
    panels.add_to(tile, at);
    __syncthreads();
  }
  tile.put(p, at);
}

/// 6. Ask for the next panels before multiplying these, so that arithmetic hides the wait for memory.
__global__ void prefetch(Matrices p) {
  __shared__ Panels panels;
  const Place at(p, kWidth);
  Tile tile;
  Share next(p, at, 0);
  for (int64_t begin = 0; begin < p.k; begin += kDepth) {
    panels.store(next, at);
    __syncthreads();
    next = Share(p, at, begin + kDepth);
    panels.add_to(tile, at);
    __syncthreads();
  }
  tile.put(p, at);
}

// 7 is the library's own kernel, in cuda/kernels/gemm.cuh.

template <void (*kernel)(Matrices), int width>
void in_squares(const Product& p) {
  cuda::launch(kernel, ceil_div(p.m, width) * ceil_div(p.n, width), static_cast<cudaStream_t>(p.stream),
               Matrices{p.a, p.b, p.c, p.m, p.n, p.k});
}

}  // namespace

std::vector<Rung> cuda_ladder() {
  return {{"plain", in_squares<plain, kSide>},
          {"coalesced", in_squares<coalesced, kSide>},
          {"shared_panels", in_squares<shared_panels, kSide>},
          {"register_tiles", in_squares<register_tiles, kWidth>},
          {"wide_loads", in_squares<wide_loads, kWidth>},
          {"prefetch", in_squares<prefetch, kWidth>}};
}

}  // namespace pullback::bench
