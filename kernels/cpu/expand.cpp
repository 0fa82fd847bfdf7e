#include <algorithm>
#include <cstring>

#include <pullback/kernels/cpu/expand.h>

namespace pullback::kernels::cpu {
namespace {

/// An element as bytes, which may stand for any type of its size.
template <size_t size>
struct Element {
  unsigned char bytes[size];
};

template <class T>
void copy_run(const T* in, int64_t stride, int64_t count, T* out) {
  if (stride == 1) return void(std::memcpy(out, in, count * sizeof(T)));
  constexpr int64_t kChunk = 8;
  int64_t i = 0;
  if (stride == 0 && count >= kChunk) {
    std::array<T, kChunk> chunk;
    chunk.fill(*in);
    for (; i + kChunk <= count; i += kChunk) std::memcpy(out + i, chunk.data(), sizeof chunk);
  }
  for (; i < count; ++i) out[i] = in[i * stride];
}

template <int width, class T>
void copy_short_rows(const T* in, int64_t pitch, int64_t stride, int64_t rows, T* out) {
  for (int64_t row = 0; row < rows; ++row, in += pitch, out += width) {
#pragma GCC unroll 8
    for (int i = 0; i < width; ++i) out[i] = in[i * stride];
  }
}

/// The rows of a batch are often as short as an action, so a loop for each would be all overhead.
template <class T>
void copy_rows(const T* in, int64_t pitch, Axis row, int64_t rows, T* out) {
  if (pitch == 0) {  // Each copy doubles what is there.
    copy_run(in, row.stride, row.extent, out);
    for (int64_t done = 1; done < rows; done *= 2)
      copy_run(out, 1, std::min(done, rows - done) * row.extent, out + done * row.extent);
    return;
  }
  switch (row.extent) {
    case 2: return copy_short_rows<2>(in, pitch, row.stride, rows, out);
    case 3: return copy_short_rows<3>(in, pitch, row.stride, rows, out);
    case 4: return copy_short_rows<4>(in, pitch, row.stride, rows, out);
    case 5: return copy_short_rows<5>(in, pitch, row.stride, rows, out);
    case 6: return copy_short_rows<6>(in, pitch, row.stride, rows, out);
    default:
      for (int64_t i = 0; i < rows; ++i)
        copy_run(in + i * pitch, row.stride, row.extent, out + i * row.extent);
  }
}

template <class T>
void expand(const Layout& layout, const void* source, int64_t begin, int64_t count, void* target) {
  const std::vector<Axis>& axes = layout.axes();
  const int last = static_cast<int>(axes.size()) - 1;
  const Axis row = axes[last];
  std::array<int64_t, Map::kMaxRank> index{};
  int64_t offset = 0;
  for (int axis = last; axis >= 0 && begin > 0; --axis) {
    index[axis] = begin % axes[axis].extent;
    begin /= axes[axis].extent;
    offset += index[axis] * axes[axis].stride;
  }
  for (T* out = static_cast<T*>(target); count > 0;) {
    const T* in = static_cast<const T*>(source) + offset;
    int64_t rows = 1, run = std::min(count, row.extent - index[last]);
    if (last > 0 && run == row.extent) {
      rows = std::min(count / row.extent, axes[last - 1].extent - index[last - 1]);
      run *= rows;
      copy_rows(in, axes[last - 1].stride, row, rows, out);
    } else {
      copy_run(in, row.stride, run, out);
    }
    out += run;
    count -= run;
    offset -= index[last] * row.stride;
    index[last] = 0;
    for (int axis = last - 1; axis >= 0; --axis, rows = 1) {
      offset += rows * axes[axis].stride;
      index[axis] += rows;
      if (index[axis] < axes[axis].extent) break;
      offset -= axes[axis].extent * axes[axis].stride;
      index[axis] = 0;
    }
  }
}

}  // namespace

Expand expander(DType dtype) {
  return with_type(dtype, []<class T>(T) -> Expand { return expand<Element<sizeof(T)>>; });
}

}  // namespace pullback::kernels::cpu
