#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include <pullback/kernels/cpu/routine.h>
#include <pullback/kernels/cpu/workspace.h>
#include <pullback/kernels/error.h>
#include <pullback/kernels/triangular.h>

namespace pullback::kernels::cpu {
namespace {

template <class Description>
Routine infallible(const Description& description, void (*run)(const Description&, Arguments)) {
  return [description, run](Arguments arguments) {
    run(description, arguments);
    return true;
  };
}

template <class Bytes>
void copy_rows(const char* in, char* out, int64_t rows, Bytes bytes, int64_t out_pitch) {
  for (int64_t row = 0; row < rows; ++row) std::memcpy(out + row * out_pitch, in + row * bytes, bytes);
}

void concatenate(const Concatenate& kernel, Arguments arguments) {
  const std::vector<int64_t>& widths = kernel.row_bytes;
  const int64_t pitch = std::accumulate(widths.begin(), widths.end(), int64_t{0});
  auto* out = static_cast<char*>(arguments[widths.size()]);
  for (const int64_t width : widths) {
    const auto* in = static_cast<const char*>(*arguments++);
    if (width > 0) with_width(width, [&](auto bytes) { copy_rows(in, out, kernel.rows, bytes, pitch); });
    out += width;
  }
}

template <class T>
void scan(const Scan& kernel, Arguments arguments) {
  const auto* x = static_cast<const T*>(arguments[0]);
  const auto* decay = static_cast<const T*>(arguments[1]);
  auto* y = static_cast<T*>(arguments[2]);
  const int64_t width = kernel.width, back = kernel.reverse ? width : -width;
  for (int64_t done = 0; done < kernel.length; ++done) {
    const int64_t row = (kernel.reverse ? kernel.length - 1 - done : done) * width;
    for (int64_t i = row; i < row + width; ++i) y[i] = done == 0 ? x[i] : x[i] + decay[i] * y[i + back];
  }
}

template <class T>
void factor(const Cholesky& kernel, Arguments arguments) {
  for (int64_t job = 0; job < kernel.jobs(); ++job)
    factor_matrix(kernel, job, static_cast<const T*>(arguments[0]), static_cast<T*>(arguments[1]));
}

template <class T>
void solve(const SolveTriangular& kernel, Arguments arguments) {
  for (int64_t job = 0; job < kernel.jobs(); ++job) {
    solve_column(kernel, job, static_cast<const T*>(arguments[0]), static_cast<const T*>(arguments[1]),
                 static_cast<T*>(arguments[2]));
  }
}

template <class T>
Routine check_finite(int64_t count) {
  return [count](Arguments arguments) {
    const auto* x = static_cast<const T*>(arguments[0]);
    // Multiplying by 0 keeps only what is not finite, in a loop that the compiler vectorises.
    constexpr int64_t kChunk = 16;
    std::array<T, kChunk> sums{};
    int64_t i = 0;
    for (; i + kChunk <= count; i += kChunk) {
      for (int64_t j = 0; j < kChunk; ++j) sums[j] += 0 * x[i + j];
    }
    const auto is_finite = [](T value) { return std::isfinite(value); };
    return std::all_of(x + i, x + count, is_finite) && (i == 0 || std::ranges::all_of(sums, is_finite));
  };
}

void call_out(const External& kernel, Arguments arguments) {
  kernel.launcher(arguments, kernel.parameters, nullptr);
}

struct Preparer {
  const KernelSet& set;

  Routine operator()(const Map& kernel) const { return prepare_map(kernel, set); }
  Routine operator()(const Gemm& kernel) const {
    if (kernel.n >= kLeastPackedColumns || kernel.precision == Precision::bfloat16) workspace();
    return infallible(kernel, set.gemm);
  }
  Routine operator()(const Reduce& kernel) const { return infallible(kernel, set.reduce); }
  Routine operator()(const Indexed& kernel) const { return prepare_indexed(kernel); }
  Routine operator()(const IndexedGemm& kernel) const {
    workspace();
    return prepare_indexed_gemm(kernel, set);
  }
  Routine operator()(const Concatenate& kernel) const { return infallible(kernel, concatenate); }
  Routine operator()(const Random& kernel) const { return infallible(kernel, set.random); }
  Routine operator()(const External& kernel) const { return infallible(kernel, call_out); }
  Routine operator()(const Fused&) const { fail("only a GPU runs fused kernels"); }
  Routine operator()(const Scan& kernel) const {
    return infallible(kernel, kernel.dtype == DType::float32 ? scan<float> : scan<double>);
  }
  Routine operator()(const Cholesky& kernel) const {
    return infallible(kernel, kernel.dtype == DType::float32 ? factor<float> : factor<double>);
  }
  Routine operator()(const SolveTriangular& kernel) const {
    return infallible(kernel, kernel.dtype == DType::float32 ? solve<float> : solve<double>);
  }
  Routine operator()(const CheckFinite& kernel) const {
    return kernel.dtype == DType::float32 ? check_finite<float>(kernel.count)
                                          : check_finite<double>(kernel.count);
  }
};

}  // namespace

Routine prepare(const Kernel& kernel, const KernelSet& set) { return std::visit(Preparer{set}, kernel); }

}  // namespace pullback::kernels::cpu
