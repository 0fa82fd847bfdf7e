// GEMM through shared memory, with a tile of c in each thread's registers and the epilogue applied before c
// is stored. Everything moves four values at a time.
#pragma once

#include <pullback/kernels/cuda/quads.cuh>
#include <pullback/kernels/scalar_math.h>

namespace pullback::cuda {

/// What turns the sums into c.
template <class T>
struct Epilogue {
  using Finish = kernels::Gemm::Finish;

  const T *row, *matrix, *resumed, *saved;  ///< Each may be null. The first three are added.
  Finish finish;

  /// Stores the quads that begin at offset `at` of c, in `column`. It calls `get_sums` once it has asked for
  /// the usual operands.
  template <int count, class Valid, class GetSums>
  __device__ void apply(T* c, int64_t at, int64_t column, int64_t step, Valid valid, GetSums get_sums) const {
    using Values = Quads<T, count>;
    Quads<T, 1> bias{};
    Values outputs{};
    if (row != nullptr) bias = Quads<T, 1>::load(row + column, 0, valid);
    if (saved != nullptr) outputs = Values::load(saved + at, step, valid);
    Values sums = get_sums();
#pragma unroll 1
    for (int i = 0; i < 2; ++i) {
      if (const T* addend = i == 0 ? resumed : matrix) sums += Values::load(addend + at, step, valid);
    }
    if (row != nullptr) sums.change([&](T x, int, int lane) { return x + bias.quads[0].at[lane]; });
    if (finish == Finish::relu) {
      sums.change([](T x, int, int) { return activate<kernels::ElementOp::relu>(x); });
    } else if (finish == Finish::relu_slope) {
      sums.change([&](T x, int i, int lane) { return outputs.quads[i].at[lane] == 0 ? 0 : x; });
    } else if (finish == Finish::tanh) {
      sums.change([](T x, int, int) { return activate<kernels::ElementOp::tanh>(x); });
    } else if (finish == Finish::tanh_slope) {
      sums.change([&](T x, int i, int lane) {
        return x * (1 - outputs.quads[i].at[lane] * outputs.quads[i].at[lane]);
      });
    }
    sums.store(c + at, step, valid);
  }

 private:
  template <kernels::ElementOp op>
  static __device__ T activate(T x) {
    return kernels::Formula<op>::template apply<kernels::ScalarMath<T>>(x);
  }
};

/// `width` by `depth` of one operand, with k outermost. A spare quad in each row spreads a transposing store
/// over the banks.
template <class T, int width, int depth>
using Panel = Quad<T>[depth][width / 4 + 1];

/// One thread's share of a panel. It is fetched into registers while the panel before it is being multiplied.
template <class T, int width, int depth>
class PanelLoader {
 public:
  /// The operand is `extent` by k, and neighbouring threads read neighbouring addresses whichever way it
  /// lies.
  __device__ PanelLoader(const T* operand, int64_t first, int64_t extent, int64_t begin, int64_t k,
                         bool k_is_inner)
      : k_is_inner_(k_is_inner) {
    const int64_t pitch = k_is_inner ? k : extent, across_at = first + across(), k_at = begin + down();
    next_ = operand + (k_is_inner ? across_at * pitch + k_at : k_at * pitch + across_at);
    room_ = static_cast<int>(smaller(width, extent - first)) - across();
    turn_ = k_is_inner ? kAcrossEachTurn * pitch + kInnerDownEachTurn : kOuterDownEachTurn * pitch;
    advance_ = k_is_inner ? depth : depth * pitch;
  }

  /// Fetches the next panel, of which only `left` rows exist.
  __device__ void fetch(int left) {
    left = (left < depth ? left : depth) - down();
    held_ = Quads<T, kTurns>::load(next_, turn_, [&](int turn) {
      return k_is_inner_ ? (turn * kAcrossEachTurn < room_ ? left - turn * kInnerDownEachTurn : 0)
                         : (turn * kOuterDownEachTurn < left ? room_ : 0);
    });
    next_ += advance_;
  }

  __device__ void store(Panel<T, width, depth>& panel) const {
    if (thread_in_block() >= kQuads) return;
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      if (k_is_inner_) {
        const int column = across() + turn * kAcrossEachTurn, row = down() + turn * kInnerDownEachTurn;
#pragma unroll
        for (int i = 0; i < 4; ++i) panel[row + i][column / 4].at[column % 4] = held_.quads[turn].at[i];
      } else {
        panel[down() + turn * kOuterDownEachTurn][across() / 4] = held_.quads[turn];
      }
    }
  }

 private:
  static constexpr int kQuads = width * depth / 4, kTurns = (kQuads + kThreads - 1) / kThreads;
  // With k innermost, four threads read 16 values of one column. Those beyond the width go further down.
  static constexpr int kColumnsAtOnce = kThreads / 4;
  static constexpr int kAcrossEachTurn = width > kColumnsAtOnce ? kColumnsAtOnce : 0;
  static constexpr int kInnerDownEachTurn = width > kColumnsAtOnce ? 0 : 16 * kColumnsAtOnce / width;
  static constexpr int kOuterDownEachTurn = kThreads / (width / 4);
  static_assert(width <= kColumnsAtOnce || depth == 16);

  __device__ int across() const {
    return static_cast<int>(k_is_inner_ ? threadIdx.x / 4 % width : threadIdx.x % (width / 4) * 4);
  }
  __device__ int down() const {
    return static_cast<int>(k_is_inner_ ? threadIdx.x % 4 * 4 + threadIdx.x / 4 / width * 16
                                        : threadIdx.x / (width / 4));
  }

  const T* next_;
  int64_t turn_, advance_;
  int room_;
  bool k_is_inner_;
  Quads<T, kTurns> held_;
};

/// A block computes `rows` by `columns` of c over one split of k, taking `depth` of it at a time. Each thread
/// holds `own_rows` by 4. Where that leaves threads over, they form slices, which divide each panel's depth.
template <class T, int rows, int columns, int depth, int own_rows>
struct GemmJob {
  static constexpr int kResident = 2, kRows = rows, kColumns = columns, kDepth = depth;
  static constexpr int kAcross = columns / 4, kDown = rows / own_rows, kSlices = kThreads / (kAcross * kDown);

  struct Panels {
    Panel<T, rows, depth> a;
    Panel<T, columns, depth> b;
  };
  union Shared {
    Panels panels;
    Panel<T, columns, rows> sums[kSlices];
  };

  const T *a, *b;
  T* c;  ///< One whole c for each split
  Epilogue<T> epilogue;
  int64_t batch, m, n, k;
  int splits, split_depth;
  bool transpose_a, transpose_b;

  int64_t blocks() const { return batch * ceil_div(m, rows) * ceil_div(n, columns) * splits; }

  __device__ void operator()(unsigned block, Shared& shared) const {
    const auto across = static_cast<unsigned>(ceil_div(n, columns));
    const auto tiles = across * static_cast<unsigned>(ceil_div(m, rows));
    const unsigned tile = block % tiles, split = block / tiles % splits;
    const int64_t matrix = block / tiles / splits, begin = int64_t{split} * split_depth;
    const int64_t top = int64_t{tile / across} * rows, left = int64_t{tile % across} * columns;
    multiply({a + matrix * m * k, top, m, begin, k, !transpose_a},
             {b + matrix * k * n, left, n, begin, k, transpose_b},
             static_cast<int>(smaller(split_depth, k - begin)), shared);
    finish(((split * batch + matrix) * m + top) * n + left, left, static_cast<int>(smaller(rows, m - top)),
           shared);
  }

 private:
  /// Leaves each slice's sums in shared memory.
  static __device__ void multiply(PanelLoader<T, rows, depth> from_a, PanelLoader<T, columns, depth> from_b,
                                  int left, Shared& shared) {
    // A wide load from shared memory takes half the time when threads pair up on an address, so those 1 apart
    // share their columns and those 2 apart their rows.
    constexpr unsigned kPair = kDown > 1 ? 2 : 1;
    constexpr int kQuads = own_rows / 4, kShare = depth / kSlices;
    const unsigned slice = threadIdx.x / (kAcross * kDown), place = threadIdx.x % (kAcross * kDown);
    const unsigned column = place / kPair % kAcross, row = place % kPair + place / kPair / kAcross * kPair;

    Quad<T> sums[own_rows] = {};
    from_a.fetch(left);
    from_b.fetch(left);
    for (; left > 0; left -= depth) {
      from_a.store(shared.panels.a);
      from_b.store(shared.panels.b);
      __syncthreads();
      if (left > depth) {
        from_a.fetch(left - depth);
        from_b.fetch(left - depth);
      }
      const auto add_four = [&](int first) {
#pragma unroll
        for (int at = 0; at < 4; ++at) {
          const Quad<T> right = shared.panels.b[slice * kShare + first + at][column];
#pragma unroll
          for (int quad = 0; quad < kQuads; ++quad) {
            const Quad<T> factors = shared.panels.a[slice * kShare + first + at][quad * kDown + row];
#pragma unroll
            for (int i = 0; i < 16; ++i) {
              T& sum = sums[4 * quad + i / 4].at[i % 4];
              sum = std::fma(factors.at[i / 4], right.at[i % 4], sum);
            }
          }
        }
      };
      add_four(0);
      if (left > 4) {  // First layers are shallow.
#pragma unroll
        for (int first = 4; first < kShare; first += 4) add_four(first);
      }
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < own_rows; ++i)
      shared.sums[slice][(i / 4 * kDown + row) * 4 + i % 4][column] = sums[i];
  }

  /// Adds the slices in order, and applies the epilogue. `corner` is the tile's offset in c.
  __device__ void finish(int64_t corner, int64_t left, int height, Shared& shared) const {
    constexpr int kRowsAtOnce = kThreads / kAcross;
    constexpr int kTurns =
        static_cast<int>(smaller(4, ceil_div(rows, kRowsAtOnce)));  // More would spill registers.
    const int column = thread_in_block() % kAcross;
    const int valid = static_cast<int>(smaller(columns, n - left)) - 4 * column;
#pragma unroll 1
    for (int done = 0; done < rows; done += kTurns * kRowsAtOnce) {
      const int first = done + thread_in_block() / kAcross;
      const auto valid_in = [&](int turn) { return first + turn * kRowsAtOnce < height ? valid : 0; };
      const auto get_sums = [&] {
        if (done == 0) __syncthreads();
        Quads<T, kTurns> total{}, part{};
        if (first >= rows) return total;
#pragma unroll
        for (int slice = 0; slice < kSlices; ++slice) {
#pragma unroll
          for (int turn = 0; turn < kTurns; ++turn)
            (slice == 0 ? total : part).quads[turn] = shared.sums[slice][first + turn * kRowsAtOnce][column];
          if (slice > 0) total += part;
        }
        return total;
      };
      epilogue.template apply<kTurns>(c, corner + first * n + 4 * column, left + 4 * column, kRowsAtOnce * n,
                                      valid_in, get_sums);
    }
  }
};

using TallGemm = GemmJob<float, 128, 64, 16, 8>;   ///< Many rows
using SquareGemm = GemmJob<float, 64, 64, 32, 8>;  ///< A weight's gradient
using ShortGemm = GemmJob<float, 32, 64, 64, 4>;   ///< Too few rows to fill a card
using NarrowGemm = GemmJob<float, 64, 4, 64, 4>;   ///< A last layer
using FlatGemm = GemmJob<float, 4, 64, 64, 4>;     ///< The gradient of a first layer's weight
using DoubleGemm = GemmJob<double, 64, 64, 16, 4>;

}  // namespace pullback::cuda
