#include <algorithm>
#include <cstring>

#include <pullback/kernels/cpu/routine.h>

namespace pullback::kernels::cpu {
namespace {

/// Calls `move(slice in the array, slice among the moved)` for each index, until one is out of range.
template <class Index, class Move>
bool for_each_slice(const Indexed& kernel, Arguments arguments, Move move) {
  const auto* indices = static_cast<const Index*>(arguments[1]);
  const int64_t outers = kernel.view.outer, length = kernel.view.length, count = kernel.count;
  for (int64_t outer = 0; outer < outers; ++outer) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      int64_t index = indices[i];
      if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(length)) [[unlikely]] {
        if (index >= 0 || index < -length) return false;
        index += length;
      }
      move(outer * length + index, outer * count + i);
    }
  }
  return true;
}

template <class Index, class Bytes>
Routine copy_slices(const Indexed& kernel, Bytes bytes) {
  if (kernel.kind == Indexed::Kind::put && kernel.count * kernel.view.outer == 1) {
    // One step of a rollout, which is worth sparing the loops.
    return [length = kernel.view.length, bytes](Arguments arguments) {
      const int64_t index = *static_cast<const Index*>(arguments[1]);
      if (index < -length || index >= length) return false;
      auto* array = static_cast<char*>(arguments[3]);
      if (array != arguments[0]) std::memcpy(array, arguments[0], length * bytes);
      std::memcpy(array + (index < 0 ? index + length : index) * bytes, arguments[2], bytes);
      return true;
    };
  }
  if (kernel.kind == Indexed::Kind::take) {
    return [kernel, bytes](Arguments arguments) {
      const auto* array = static_cast<const char*>(arguments[0]);
      auto* slices = static_cast<char*>(arguments[2]);
      return for_each_slice<Index>(kernel, arguments, [=](int64_t from, int64_t to) {
        std::memcpy(slices + to * bytes, array + from * bytes, bytes);
      });
    };
  }
  return [kernel, bytes](Arguments arguments) {
    const auto* slices = static_cast<const char*>(arguments[2]);
    auto* array = static_cast<char*>(arguments[3]);
    if (array != arguments[0])
      std::memcpy(array, arguments[0], kernel.view.outer * kernel.view.length * bytes);
    return for_each_slice<Index>(kernel, arguments, [=](int64_t to, int64_t from) {
      std::memcpy(array + to * bytes, slices + from * bytes, bytes);
    });
  };
}

/// In chunks, which the compiler vectorises.
template <class T>
void add_run(const T* __restrict in, int64_t count, T* __restrict out) {
  constexpr int64_t kChunk = 16;
  int64_t i = 0;
  for (; i + kChunk <= count; i += kChunk) {
#pragma GCC unroll 16
    for (int64_t j = 0; j < kChunk; ++j) out[i + j] += in[i + j];
  }
  for (; i < count; ++i) out[i] += in[i];
}

template <class Index, class T>
Routine scatter_add(const Indexed& kernel) {
  return [kernel](Arguments arguments) {
    const auto* slices = static_cast<const T*>(arguments[0]);
    auto* array = static_cast<T*>(arguments[2]);
    const int64_t inner = kernel.view.inner;
    std::fill_n(array, kernel.view.outer * kernel.view.length * inner, T{});
    return for_each_slice<Index>(kernel, arguments, [=](int64_t to, int64_t from) {
      add_run(slices + from * inner, inner, array + to * inner);
    });
  };
}

template <class Index>
Routine prepare_with(const Indexed& kernel) {
  if (kernel.kind == Indexed::Kind::scatter_add) {
    return kernel.dtype == DType::float32 ? scatter_add<Index, float>(kernel)
                                          : scatter_add<Index, double>(kernel);
  }
  return with_width(kernel.view.inner * size_of(kernel.dtype),
                    [&](auto bytes) { return copy_slices<Index>(kernel, bytes); });
}

}  // namespace

Routine prepare_indexed(const Indexed& indexed) {
  return indexed.index_dtype == DType::int32 ? prepare_with<int32_t>(indexed)
                                             : prepare_with<int64_t>(indexed);
}

}  // namespace pullback::kernels::cpu
