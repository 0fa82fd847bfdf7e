// Moves slices between a dense array and their places in a larger one: a gather, a put or a copy.
#pragma once

#include <pullback/kernels/cuda/job.cuh>

namespace pullback::cuda {

struct Indices {
  const void* data;  ///< Null for a single index of 0
  int64_t count, length;
  bool is_wide;

  /// The position that index `i` names, or `length` if it names none.
  __device__ int64_t operator[](int64_t i) const {
    if (data == nullptr) return 0;
    const int64_t index =
        is_wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
    if (index < -length || index >= length) return length;
    return index < 0 ? index + length : index;
  }

  /// Whether no later index names the same position. There must be few.
  __device__ bool is_last(int64_t number) const {
    const int64_t position = (*this)[number];
#pragma unroll 1
    while (++number < count) {
      if ((*this)[number] == position) return false;
    }
    return true;
  }
};

/// A place in an array of [outer, middle, inner].
struct Element {
  int64_t outer, middle, inner;

  __device__ Element(int64_t at, int64_t middles, int64_t inners) {
    const int64_t slice = quotient(at, inners);
    outer = quotient(slice, middles);
    middle = slice - outer * middles;
    inner = at - slice * inners;
  }

 private:
  static __device__ int64_t quotient(int64_t a, int64_t b) { return b == 1 ? a : a < b ? 0 : a / b; }
};

struct MoveJob {
  static constexpr int kResident = 4;
  using Shared = NothingShared;

  const void* from;
  void* to;
  bool gathers;  ///< Whether `to` is the dense side
  Indices indices;
  int64_t outer, slice_bytes, pitch;  ///< The pitch is in bytes, along the other side's outer axis.
  const int* winners;  ///< For each position, the last index that names it, unless they are few
  Fault guard;

  int64_t blocks() const { return ceil_div(outer * indices.count * slice_bytes / word_bytes(), kPerBlock); }

  __device__ void operator()(unsigned block, Shared&) const {
    switch (word_bytes()) {
      case 16: return move<uint4>(block);
      case 4: return move<uint32_t>(block);
      default: return move<std::uint8_t>(block);
    }
  }

 private:
  /// A GPU cannot read a word that is not aligned, so the word must divide the addresses too.
  PULLBACK_SHARED int word_bytes() const {
    const auto sizes =
        reinterpret_cast<intptr_t>(from) | reinterpret_cast<intptr_t>(to) | slice_bytes | pitch;
    return sizes % 16 == 0 ? 16 : sizes % 4 == 0 ? 4 : 1;
  }

  __device__ bool is_last(int64_t number, int64_t index) const {
    return winners != nullptr ? winners[index] == number : indices.is_last(number);
  }

  template <class Word>
  __device__ void move(unsigned block) const {
    constexpr int64_t kSize = sizeof(Word), kNowhere = -1;
    const int64_t inner = slice_bytes / kSize, words = outer * indices.count * inner;
    const bool is_frozen = forbids(guard);
    int64_t places[kPerThread], numbers[kPerThread], positions[kPerThread];
#pragma unroll
    for (int turn = 0; turn < kPerThread; ++turn) {
      const Element element(smaller(element_number(block, turn), words - 1), indices.count, inner);
      places[turn] = element.outer * (pitch / kSize) + element.inner;
      numbers[turn] = element.middle;
    }
#pragma unroll
    for (int turn = 0; turn < kPerThread; ++turn) positions[turn] = indices[numbers[turn]];
    Word held[kPerThread] = {};
#pragma unroll
    for (int turn = 0; turn < kPerThread; ++turn) {
      const int64_t dense = element_number(block, turn), spread = places[turn] + positions[turn] * inner;
      const bool moves = dense < words && positions[turn] < indices.length &&
                         (gathers || is_last(numbers[turn], positions[turn]));
      if (moves) held[turn] = static_cast<const Word*>(global(from))[gathers ? spread : dense];
      places[turn] = !moves ? kNowhere : gathers ? dense : spread;
    }
#pragma unroll
    for (int turn = 0; turn < kPerThread; ++turn) {
      if (places[turn] != kNowhere && !is_frozen) static_cast<Word*>(global(to))[places[turn]] = held[turn];
    }
  }
};

/// Copies dense rows to rows that start `pitch` bytes apart.
inline MoveJob copy_rows(const void* from, void* to, int64_t rows, int64_t row_bytes, int64_t pitch,
                         Fault guard) {
  return {from, to, /*gathers=*/false, {nullptr, 1, 1, false}, rows, row_bytes, pitch, nullptr, guard};
}

}  // namespace pullback::cuda
