// Gather and scatter. Where indices repeat, the result is the one that taking them in order gives.
#include <bit>

#include <pullback/cuda/kernels/launch.cuh>
#include <pullback/engine/error.h>

namespace pullback::cuda {
namespace {

using kernels::Indexed;

/// Up to here, a thread can afford to look through all the indices for repeats.
constexpr int64_t kFewIndices = 128;

struct Indices {
  const void* data;
  int64_t count, length;
  Fault fault;
  bool is_wide;

  /// The position that index `i` names. If it names none, this reports the failure and gives `length`.
  __device__ int64_t operator[](int64_t i) const {
    const int64_t index =
        is_wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
    if (index >= -length && index < length) return index < 0 ? index + length : index;
    report(fault);
    return length;
  }
};

Indices indices_of(const Indexed& kernel, const Call& call) {
  Indices indices{};
  indices.data = call.arguments[1];
  indices.count = kernel.count;
  indices.length = kernel.view.length;
  indices.fault = call.fault;
  indices.is_wide = kernel.index_dtype == DType::int64;
  return indices;
}

/// A thread's element in an array of [outer, middle, inner].
struct Element {
  int64_t at = thread_number(), outer = 0, middle = 0, inner = 0;

  /// Returns false for a thread beyond the array.
  __device__ bool locate(int64_t outers, int64_t middles, int64_t inners) {
    if (at >= outers * middles * inners) return false;
    const int64_t slice = inners == 1 ? at : at / inners;
    outer = outers == 1 ? 0 : slice / middles;
    middle = slice - outer * middles;
    inner = at - slice * inners;
    return true;
  }
};

template <class Word>
__global__ void take(const Word* array, Indices indices, Word* slices, int64_t outer, int64_t inner) {
  Element element;
  if (!element.locate(outer, indices.count, inner)) return;
  const int64_t index = indices[element.middle];
  if (index < indices.length)
    slices[element.at] = array[(element.outer * indices.length + index) * inner + element.inner];
}

/// Run first to clear the entries that the indices name, and again to leave the last index's number in each.
__global__ void find_winners(Indices indices, int* winners, bool clears) {
  const int64_t i = thread_number();
  if (i >= indices.count || indices[i] == indices.length) return;
  if (clears) {
    winners[indices[i]] = 0;
  } else {
    atomicMax(winners + indices[i], static_cast<int>(i));
  }
}

template <class Word>
__global__ void put(const Word* slices, Indices indices, const int* winners, Word* array, int64_t outer,
                    int64_t inner) {
  Element element;
  if (!element.locate(outer, indices.count, inner) || has_failed(indices.fault)) return;
  const int64_t index = indices[element.middle];
  if (index == indices.length || (winners != nullptr && winners[index] != element.middle)) return;
  for (int64_t later = element.middle + 1; winners == nullptr && later < indices.count; ++later) {
    if (indices[later] == index) return;
  }
  array[(element.outer * indices.length + index) * inner + element.inner] = slices[element.at];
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
  Element element;
  if (!element.locate(outer, indices.length, inner)) return;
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
  array[element.at] = total;
}

/// For when there are no elements to move, so that no other thread would look at the indices.
__global__ void check_indices(Indices indices) {
  if (thread_number() < indices.count) indices[thread_number()];
}

template <class Word>
Routine move_slices(const Indexed& kernel) {
  const int64_t outer = kernel.view.outer,
                inner = kernel.view.inner * size_of(kernel.dtype) / int64_t{sizeof(Word)};
  const int64_t threads = outer * kernel.count * inner;
  if (kernel.kind == Indexed::Kind::take) {
    return {[=](const Call& call) {
      launch_each(take<Word>, threads, call.stream, call.at<Word>(0), indices_of(kernel, call),
                  call.at<Word>(2), outer, inner);
    }};
  }
  if (kernel.count > INT32_MAX) fail("write_rows: a GPU takes at most 2^31 - 1 rows at once");
  const bool has_many = kernel.count > kFewIndices;
  const auto queue = [=](const Call& call) {
    const Indices indices = indices_of(kernel, call);
    const int64_t bytes = outer * kernel.view.length * kernel.view.inner * size_of(kernel.dtype);
    if (call.arguments[3] != call.arguments[0])
      queue_copy(call.arguments[0], call.arguments[3], 1, bytes, bytes, call);
    int* winners = has_many ? static_cast<int*>(call.workspace) : nullptr;
    if (has_many) {
      for (const bool clears : {true, false})
        launch_each(find_winners, kernel.count, call.stream, indices, winners, clears);
    }
    launch_each(put<Word>, threads, call.stream, call.at<Word>(2), indices, winners, call.at<Word>(3), outer,
                inner);
  };
  return {queue, has_many ? kernel.view.length * int64_t{sizeof(int)} : 0};
}

template <class T>
Routine add_slices(const Indexed& kernel) {
  const int64_t padded =
      kernel.count > kFewIndices ? static_cast<int64_t>(std::bit_ceil<uint64_t>(kernel.count)) : 0;
  const auto queue = [=](const Call& call) {
    const Indices indices = indices_of(kernel, call);
    Key* keys = padded > 0 ? static_cast<Key*>(call.workspace) : nullptr;
    launch_each(make_keys, padded, call.stream, indices, keys, padded);
    for (int64_t run = 2; run <= padded; run *= 2) {
      for (int64_t distance = run / 2; distance > 0; distance /= 2)
        launch_each(order_pairs, padded, call.stream, keys, padded, run, distance);
    }
    const kernels::AxisView& view = kernel.view;
    launch_each(scatter_add<T>, view.outer * view.length * view.inner, call.stream, call.at<T>(0), indices,
                keys, call.at<T>(2), view.outer, view.inner);
  };
  return {queue, padded * int64_t{sizeof(Key)}};
}

}  // namespace

Routine prepare(const Indexed& kernel) {
  Routine routine;
  if (kernel.view.outer * kernel.view.length * kernel.view.inner == 0) {
    routine.queue = [=](const Call& call) {
      launch_each(check_indices, kernel.count, call.stream, indices_of(kernel, call));
    };
  } else if (kernel.kind == Indexed::Kind::scatter_add) {
    routine = with_float(kernel.dtype, [&](auto zero) { return add_slices<decltype(zero)>(kernel); });
  } else {
    routine =
        with_word(size_of(kernel.dtype), [&](auto word) { return move_slices<decltype(word)>(kernel); });
  }
  routine.can_fail = true;
  return routine;
}

}  // namespace pullback::cuda
