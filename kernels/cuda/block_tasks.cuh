// What a warp does of each kind of task. It takes the items `item`, `item` + kBlockWarps and so on.
#pragma once

#include <pullback/kernels/cuda/block_program.h>
#include <pullback/kernels/cuda/move.cuh>
#include <pullback/kernels/philox.h>
#include <pullback/kernels/scalar_math.h>

namespace pullback::cuda {

static_assert(kBlockWarps * kWarp == kThreads);

__device__ inline int lane_in_warp() { return thread_in_block() % kWarp; }

/// Calls `f` with each of this thread's numbers below `count`.
template <class F>
__device__ void for_each_number(int item, int count, F f) {
  for (int number = item * kWarp + lane_in_warp(); number < count; number += kThreads) f(number);
}

/// Has `lanes` neighbouring threads make each of `count` results: each works out its `share`, those are
/// combined in a tree, and one calls `store`.
template <class Share, class Combine, class Store>
__device__ void in_teams(int item, int count, int lanes, Share share, Combine combine, Store store) {
  for (int first = item * kWarp; first < count * lanes; first += kThreads) {
    const int result = (first + lane_in_warp()) / lanes, member = lane_in_warp() % lanes;
    auto value = share(result < count ? result : count - 1, member);
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
    if (member == 0 && result < count) store(result, value);
  }
}

/// Returns false if an index is out of range.
template <class Word>
__device__ bool move_words(const MoveTask& task, const Word* from, Word* to, const Indices& indices,
                           int count, int item) {
  constexpr int kTurns = MoveTask::kTurns, kPerItem = kTurns * kWarp;
  bool all_fit = true;
  for (int first = item * kPerItem + lane_in_warp(); first < count; first += kBlockWarps * kPerItem) {
    // Each stage asks for all its words before the next waits for any.
    int64_t positions[kTurns] = {};
    Word held[kTurns] = {};
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      if (const int at = first + turn * kWarp; at < count) positions[turn] = indices[at / task.inner];
    }
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      const int at = first + turn * kWarp, slice = at / task.inner, word = at - slice * task.inner;
      if (at >= count) continue;
      all_fit &= positions[turn] < indices.length;
      if (positions[turn] < indices.length)
        held[turn] = from[int64_t{slice} * task.from_slice + int64_t{word} * task.from_word +
                          positions[turn] * task.from_index];
    }
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      const int at = first + turn * kWarp, slice = at / task.inner, word = at - slice * task.inner;
      if (at < count && positions[turn] < indices.length && (task.to_index == 0 || indices.is_last(slice)))
        to[int64_t{slice} * task.to_slice + word + positions[turn] * task.to_index] = held[turn];
    }
  }
  return all_fit;
}

template <kernels::ElementOp op, class T>
__device__ void reduce_values(const ReduceTask& task, int length, bool adds_on, const T* x, T* y, int count,
                              int item) {
  const auto combine = [](T a, T b) {
    return static_cast<T>(kernels::Formula<op>::template apply<kernels::ScalarMath<T>>(a, b));
  };
  const int inner = task.inner, lanes = task.lanes;
  const auto share = [&](int result, int member) {
    const T* const column = x + result / inner * length * inner + result % inner;
    T total = op == kernels::ElementOp::add ? T{} : *column;
#pragma unroll 8
    for (int i = member; i < length; i += lanes) total = combine(total, column[i * inner]);
    return total;
  };
  in_teams(item, count, lanes, share, combine,
           [&](int result, T total) { y[result] = adds_on ? y[result] + total : total; });
}

template <class T>
__device__ void draw_values(const uint64_t* state, T* out, int count, int item) {
  constexpr int kEach = kernels::kPerBlock<T>;
  for_each_number(item, (count + kEach - 1) / kEach, [&](int block) {
    const kernels::RandomBlock bits = kernels::philox(state[0], state[1], block);
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      if (block * kEach + i < count) out[block * kEach + i] = kernels::uniform_value<T>(bits, i);
    }
  });
}

/// A product whose operands are all in shared memory. One over the rows continues the sums in c.
struct SharedProduct {
  using Gemm = kernels::Gemm;
  struct alignas(16) Quad {
    float at[4];
  };

  const float *a, *b;
  float* c;
  const float *addend, *saved;
  ProductTask task;
  int m, k;
  bool is_over_rows;

  __device__ void operator()(int item) const { task.lanes == 0 ? in_tiles(item) : by_elements(item); }

 private:
  static __device__ Quad quad(const float* first) { return *reinterpret_cast<const Quad*>(first); }

  __device__ float finished(float x, float added, float output) const {
    using Math = kernels::ScalarMath<float>;
    if (task.addend != Gemm::Addend::none) x += added;
    if (task.finish == Gemm::Finish::relu) return kernels::Formula<kernels::ElementOp::relu>::apply<Math>(x);
    if (task.finish == Gemm::Finish::relu_slope) return output == 0 ? 0 : x;
    if (task.finish == Gemm::Finish::tanh) return Math::tanh(x);
    return task.finish == Gemm::Finish::tanh_slope ? x * (1 - output * output) : x;
  }
  __device__ const float* addend_of(int row, int column) const {
    return addend + (task.addend == Gemm::Addend::matrix ? row * task.n : 0) + column;
  }

  __device__ void by_elements(int item) const {
    const int n = task.n, lanes = task.lanes, down = is_over_rows ? 1 : k, along = is_over_rows ? m : 1;
    const auto share = [&](int at, int member) {
      const float *left = a + at / n * down, *right = b + at % n;
      float sum = 0;
#pragma unroll 4
      for (int i = member; i < k; i += lanes) sum = fmaf(left[i * along], right[i * n], sum);
      return sum;
    };
    in_teams(
        item, m * n, lanes, share, [](float x, float y) { return x + y; },
        [&](int at, float sum) {
          c[at] = is_over_rows
                      ? c[at] + sum
                      : finished(sum, task.addend != Gemm::Addend::none ? *addend_of(at / n, at % n) : 0,
                                 task.finish >= Gemm::Finish::relu_slope ? saved[at] : 0);
        });
  }

  static __device__ void add_outer(Quad (&sums)[4], const Quad& left, const Quad& right) {
#pragma unroll
    for (int i = 0; i < 16; ++i)
      sums[i / 4].at[i % 4] = fmaf(left.at[i / 4], right.at[i % 4], sums[i / 4].at[i % 4]);
  }

  // A last tile's rows are rounded up to four. Nothing reads what that makes of the garbage beyond them.
  __device__ void in_tiles(int item) const {
    const int n = task.n, across = n / 4;
    for_each_number(item, (m + 3) / 4 * across, [&](int tile) {
      const int row = tile / across * 4, column = tile % across * 4;
      float* const out = c + row * n + column;
      Quad sums[4] = {};
      if (is_over_rows) {
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[i] = quad(out + i * n);
        add_columns(sums, a + row, b + column);
      } else {
        add_rows(sums, a + row * k, b + column);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Quad added = task.addend != Gemm::Addend::none ? quad(addend_of(row + i, column)) : Quad{},
                   outputs = task.finish >= Gemm::Finish::relu_slope ? quad(saved + (row + i) * n + column)
                                                                     : Quad{};
#pragma unroll
        for (int j = 0; j < 4; ++j) sums[i].at[j] = finished(sums[i].at[j], added.at[j], outputs.at[j]);
        *reinterpret_cast<Quad*>(out + i * n) = sums[i];
      }
    });
  }

  __device__ void add_columns(Quad (&sums)[4], const float* left, const float* right) const {
#pragma unroll 4
    for (int i = 0; i < k; ++i) add_outer(sums, quad(left + i * m), quad(right + i * task.n));
  }

  __device__ void add_rows(Quad (&sums)[4], const float* left, const float* right) const {
    const int n = task.n;
    if (k % 4 != 0) {
      for (int i = 0; i < k; ++i)
        add_outer(sums, {left[i], left[k + i], left[2 * k + i], left[3 * k + i]}, quad(right + i * n));
      return;
    }
#pragma unroll 2
    for (int i = 0; i < k; i += 4) {
      const Quad rows[4] = {quad(left + i), quad(left + k + i), quad(left + 2 * k + i),
                            quad(left + 3 * k + i)};
#pragma unroll
      for (int j = 0; j < 4; ++j)
        add_outer(sums, {rows[0].at[j], rows[1].at[j], rows[2].at[j], rows[3].at[j]},
                  quad(right + (i + j) * n));
    }
  }
};

}  // namespace pullback::cuda
