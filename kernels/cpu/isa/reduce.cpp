#include <pullback/kernels/cpu/isa/entry_points.h>
#include <pullback/kernels/cpu/isa/simd.h>

namespace pullback::kernels::cpu::PULLBACK_ISA {
namespace {

template <ElementOp op, class T>
PULLBACK_SHARED T combine(T a, T b) {
  return static_cast<T>(Formula<op>::template apply<ScalarMath<T>>(a, b));
}

/// Reduces neighbouring values.
template <ElementOp op, class T>
T reduce_run(const T* in, int64_t length) {
  T total = in[0];
  int64_t done = 1;
  if constexpr (std::is_floating_point_v<T>) {
    using S = Simd<T>;
    constexpr int64_t kStride = 4 * S::kLanes;
    if (const int64_t half = Reduce::first_half(length); half > 0)
      return combine<op>(reduce_run<op>(in, half), reduce_run<op>(in + half, length - half));
    if (length >= kStride) {
      typename S::Pack parts[4];
      for (int i = 0; i < 4; ++i) parts[i] = S::load(in + i * S::kLanes);
      for (done = kStride; done + kStride <= length; done += kStride) {
        for (int i = 0; i < 4; ++i)
          parts[i] = S::template apply<op>(parts[i], S::load(in + done + i * S::kLanes));
      }
      auto lanes = S::template apply<op>(S::template apply<op>(parts[0], parts[1]),
                                         S::template apply<op>(parts[2], parts[3]));
      for (; done + S::kLanes <= length; done += S::kLanes)
        lanes = S::template apply<op>(lanes, S::load(in + done));
      if constexpr (op == ElementOp::add) {
        total = S::sum(lanes);
      } else {
        for (int lane = 0; lane < S::kLanes; ++lane) total = combine<op, T>(total, S::lane(lanes, lane));
      }
    }
  }
  for (; done < length; ++done) total = combine<op>(total, in[done]);
  return total;
}

/// Combines `rows` rows of `packs` packs into `out`. With `lanes`, the one pack is partial.
template <ElementOp op, int packs, class T, class... Lanes>
PULLBACK_SHARED void reduce_strip(const T* in, int64_t rows, int64_t pitch, T* out, bool resume,
                                  Lanes... lanes) {
  using S = Simd<T>;
  typename S::Pack parts[packs];
  for (int i = 0; i < packs; ++i) parts[i] = S::load(in + i * S::kLanes, lanes...);
  for (int64_t row = 1; row < rows; ++row) {
    for (int i = 0; i < packs; ++i) {
      parts[i] = S::template apply<op>(parts[i], S::load(in + row * pitch + i * S::kLanes, lanes...));
    }
  }
  for (int i = 0; i < packs; ++i) {
    T* to = out + i * S::kLanes;
    S::store(to, resume ? S::template apply<op>(S::load(to, lanes...), parts[i]) : parts[i], lanes...);
  }
}

template <ElementOp op, class T>
void reduce_rows(const T* in, int64_t rows, int64_t width, T* out, bool resume) {
  if constexpr (std::is_floating_point_v<T>) {
    constexpr int64_t kLanes = Simd<T>::kLanes;
    int64_t i = 0;
    for (; i + 4 * kLanes <= width; i += 4 * kLanes)
      reduce_strip<op, 4>(in + i, rows, width, out + i, resume);
    for (; i + kLanes <= width; i += kLanes) reduce_strip<op, 1>(in + i, rows, width, out + i, resume);
    if (i < width) reduce_strip<op, 1>(in + i, rows, width, out + i, resume, width - i);
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < width; ++i) {
        out[i] = resume || row > 0 ? combine<op>(out[i], in[row * width + i]) : in[i];
      }
    }
  }
}

/// For many short runs, such as an action's axis. With the length known, the compiler vectorises across them.
template <ElementOp op, int length, class T>
void reduce_short_runs(const T* __restrict in, int64_t runs, T* __restrict out) {
  const auto reduce_one = [&](int64_t run) {
    T total = in[run * length];
#pragma GCC unroll 8
    for (int i = 1; i < length; ++i) total = combine<op>(total, in[run * length + i]);
    out[run] = total;
  };
  int64_t run = 0;
  for (; run + 16 <= runs; run += 16) {
    for (int i = 0; i < 16; ++i) reduce_one(run + i);
  }
  for (; run < runs; ++run) reduce_one(run);
}

template <ElementOp op, class T>
void reduce_as(const Reduce& kernel, const T* in, T* out) {
  const auto [outer, length, inner] = kernel.view;
  if constexpr (std::is_same_v<T, float>) {
    constexpr decltype(&reduce_short_runs<op, 1, T>) kShort[] = {
        reduce_short_runs<op, 1, T>, reduce_short_runs<op, 2, T>, reduce_short_runs<op, 3, T>,
        reduce_short_runs<op, 4, T>, reduce_short_runs<op, 5, T>, reduce_short_runs<op, 6, T>};
    if (inner == 1 && length >= 1 && length <= 6 && !kernel.resume) return kShort[length - 1](in, outer, out);
  }
  for (int64_t slab = 0; slab < outer; ++slab, in += length * inner, out += inner) {
    if (length == 0) {
      if (!kernel.resume) std::memset(out, 0, inner * sizeof(T));
    } else if (inner == 1) {
      const T total = reduce_run<op>(in, length);
      *out = kernel.resume ? combine<op>(*out, total) : total;
    } else {
      for (int64_t row = 0; row < length; row += Reduce::kRun) {
        reduce_rows<op>(in + row * inner, smaller(Reduce::kRun, length - row), inner, out,
                        kernel.resume || row > 0);
      }
    }
  }
}

}  // namespace

void reduce(const Reduce& kernel, Arguments arguments) {
  with_type(kernel.dtype, [&]<class T>(T) {
    const auto run =
        kernel.kind == Reduce::Kind::sum ? reduce_as<ElementOp::add, T> : reduce_as<ElementOp::maximum, T>;
    run(kernel, static_cast<const T*>(arguments[0]), static_cast<T*>(arguments[1]));
  });
}

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
