// Gather and scatter. Where indices repeat, the result is the one that taking them in order gives.
#include <bit>

#include <pullback/kernels/cuda/check.cuh>
#include <pullback/kernels/error.h>

namespace pullback::cuda {
namespace {

using kernels::Indexed;

/// Up to here, a thread can afford to look through all the indices for repeats.
constexpr int64_t kFewIndices = 128;

Indices indices_of(const Indexed& kernel, const void* data) {
  return {data, kernel.count, kernel.view.length, kernel.index_dtype == DType::int64};
}

/// Run first to clear the entries that the indices name, and again to leave the last index's number in each.
__global__ void find_winners(Indices indices, int* winners, bool clears) {
  const int64_t i = thread_number();
  if (i >= indices.count || indices[i] == indices.length) return;
  if (clears) {
    atomicMin(winners + indices[i], 0);
  } else {
    atomicMax(winners + indices[i], static_cast<int>(i));
  }
}

struct Key {
  int64_t index, number;

  __device__ bool operator<(const Key& other) const {
    return index != other.index ? index < other.index : number < other.number;
  }
};

__global__ void make_keys(Indices indices, Key* keys, int64_t padded) {
  const int64_t i = thread_number();
  if (i < padded) keys[i] = {i < indices.count ? indices[i] : indices.length, i};
}

/// One round of a bitonic sort.
__global__ void order_pairs(Key* keys, int64_t padded, int64_t run, int64_t distance) {
  const int64_t i = thread_number(), partner = i ^ distance;
  if (i >= padded || partner < i) return;
  const Key mine = keys[i], theirs = keys[partner];
  if ((theirs < mine) != ((i & run) == 0)) return;
  keys[i] = theirs;
  keys[partner] = mine;
}

/// Each of the array's elements gathers what is meant for it: through the sorted keys, or by looking at every
/// index.
template <class T>
__global__ void scatter_add(const T* slices, Indices indices, const Key* keys, T* array, int64_t outer,
                            int64_t inner) {
  if (thread_number() >= outer * indices.length * inner) return;
  const Element element(thread_number(), indices.length, inner);
  const T* mine = slices + element.outer * indices.count * inner + element.inner;
  T total = 0;
  if (keys == nullptr) {
    for (int64_t i = 0; i < indices.count; ++i) {
      if (indices[i] == element.middle) total += mine[i * inner];
    }
  } else {
    int64_t first = 0;
    for (int64_t end = indices.count; first < end;) {
      const int64_t half = (first + end) / 2;
      keys[half].index < element.middle ? first = half + 1 : end = half;
    }
    for (; first < indices.count && keys[first].index == element.middle; ++first)
      total += mine[keys[first].number * inner];
  }
  array[thread_number()] = total;
}

MoveJob move_slices(const Indexed& kernel, const Call& call, const void* from, void* to) {
  const int64_t slice_bytes = kernel.view.inner * size_of(kernel.dtype);
  return {.from = from,
          .to = to,
          .gathers = kernel.kind == Indexed::Kind::take,
          .indices = indices_of(kernel, call.arguments[1]),
          .outer = kernel.view.outer,
          .slice_bytes = slice_bytes,
          .pitch = kernel.view.length * slice_bytes,
          .winners = nullptr,
          .guard = call.guard};
}

Routine take(const Indexed& kernel) {
  return {[=](const Call& call) -> std::vector<Grid> {
    return {grid_of(move_slices(kernel, call, call.arguments[0], call.arguments[2]))};
  }};
}

Routine put(const Indexed& kernel) {
  if (kernel.count > INT32_MAX) fail("write_rows: a GPU takes at most 2^31 - 1 rows at once");
  const bool has_many = kernel.count > kFewIndices;
  const auto grids = [=](const Call& call) {
    std::vector<Grid> all;
    MoveJob job = move_slices(kernel, call, call.arguments[2], call.arguments[3]);
    if (job.to != call.arguments[0])
      all.push_back(grid_of(copy_rows(call.arguments[0], job.to, 1, job.outer * job.pitch, 0, call.guard)));
    if (has_many) {
      auto* const winners = static_cast<int*>(call.workspace);
      for (const bool clears : {true, false})
        all.push_back(each(find_winners, kernel.count, job.indices, winners, clears));
      job.winners = winners;
    }
    all.push_back(grid_of(job));
    return all;
  };
  return {grids, has_many ? kernel.view.length * int64_t{sizeof(int)} : 0};
}

template <class T>
Routine add_slices(const Indexed& kernel) {
  const int64_t padded =
      kernel.count > kFewIndices ? static_cast<int64_t>(std::bit_ceil<uint64_t>(kernel.count)) : 0;
  const auto grids = [=](const Call& call) {
    const Indices indices = indices_of(kernel, call.arguments[1]);
    Key* keys = padded > 0 ? static_cast<Key*>(call.workspace) : nullptr;
    std::vector<Grid> all;
    if (padded > 0) all.push_back(each(make_keys, padded, indices, keys, padded));
    for (int64_t run = 2; run <= padded; run *= 2) {
      for (int64_t distance = run / 2; distance > 0; distance /= 2)
        all.push_back(each(order_pairs, padded, keys, padded, run, distance));
    }
    const auto [outer, length, inner] = kernel.view;
    all.push_back(each(scatter_add<T>, outer * length * inner, call.at<T>(0), indices, keys, call.at<T>(2),
                       outer, inner));
    return all;
  };
  return {grids, padded * int64_t{sizeof(Key)}};
}

}  // namespace

Routine prepare(const Indexed& kernel) {
  const auto add = [&](auto zero) { return add_slices<decltype(zero)>(kernel); };
  Routine routine = kernel.kind == Indexed::Kind::take  ? take(kernel)
                    : kernel.kind == Indexed::Kind::put ? put(kernel)
                                                        : with_float(kernel.dtype, add);
  routine.check = {1, [=](const void* indices, Fault fault) {
                     return grid_of(CheckJob<IsInRange>{{indices_of(kernel, indices)}, kernel.count, fault});
                   }};
  return routine;
}

}  // namespace pullback::cuda
