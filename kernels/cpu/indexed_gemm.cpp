#include <algorithm>

#include <pullback/kernels/cpu/routine.h>

namespace pullback::kernels::cpu {
namespace {

class Slicewise {
 public:
  Slicewise(const IndexedGemm& kernel, const KernelSet& set)
      : kernel_(kernel),
        multiply_(set.gemm),
        slice_bytes_(kernel.indexed.count * kernel.indexed.view.inner * size_of(kernel.gemm.dtype)),
        at_once_(std::clamp<int64_t>(kCachedBytes / slice_bytes_, 1, kernel.outers_in_matrix())),
        lines_(at_once_ * slice_bytes_ / sizeof(Line) + 1) {
    Indexed one = kernel.indexed;
    one.view.outer = 1;
    move_ = prepare_indexed(one);
  }

  bool operator()(Arguments arguments) {
    const int64_t each = kernel_.outers_in_matrix();
    for (int64_t first = 0, count = 0; first < kernel_.indexed.view.outer; first += count) {
      count = std::min(at_once_, each - first % each);
      if (kernel_.takes() && !move(arguments, first, count)) return false;
      multiply(arguments, first, count);
      if (!kernel_.takes() && !move(arguments, first, count)) return false;
    }
    return true;
  }

 private:
  static constexpr int64_t kCachedBytes = 256 << 10;
  struct alignas(64) Line {
    char bytes[64];
  };

  char* between() { return reinterpret_cast<char*>(lines_.data()); }
  void* at(Arguments arguments, int argument, int64_t outer) const {
    return static_cast<char*>(arguments[argument]) +
           kernel_.offset(argument, outer) * size_of(kernel_.gemm.dtype);
  }

  bool move(Arguments arguments, int64_t first, int64_t count) {
    const int indices = kernel_.gemm.inputs();
    for (int64_t i = 0; i < count; ++i) {
      void* moved[] = {at(arguments, kernel_.takes() ? 0 : indices + 1, first + i), arguments[indices],
                       between() + i * slice_bytes_};
      if (!kernel_.takes()) std::swap(moved[0], moved[2]);
      if (!move_(moved)) return false;
    }
    return true;
  }

  void multiply(Arguments arguments, int64_t first, int64_t count) {
    Gemm some = kernel_.gemm;
    some.batch = 1;
    (some.transpose_a ? some.k : some.m) = count * kernel_.rows_in_outer();
    some.resume = some.transpose_a && first % kernel_.outers_in_matrix() > 0;
    if (some.transpose_a && (first + count) % kernel_.outers_in_matrix() > 0)
      some.addend = Gemm::Addend::none, some.finish = Gemm::Finish::none;
    void* operands[5];
    for (int input = 0; input < some.inputs(); ++input) operands[input] = at(arguments, input, first);
    operands[some.inputs()] = at(arguments, kernel_.gemm.inputs() + 1, first);
    operands[kernel_.takes() ? 0 : some.inputs()] = between();
    multiply_(some, operands);
  }

  IndexedGemm kernel_;
  void (*multiply_)(const Gemm&, Arguments);
  Routine move_;
  int64_t slice_bytes_, at_once_;
  std::vector<Line> lines_;
};

}  // namespace

Routine prepare_indexed_gemm(const IndexedGemm& kernel, const KernelSet& set) {
  return Slicewise(kernel, set);
}

}  // namespace pullback::kernels::cpu
