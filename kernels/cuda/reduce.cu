// A long axis is cut into chunks, whose results are reduced again.
#include <limits>

#include <pullback/kernels/cuda/reduce.cuh>

namespace pullback::cuda {
namespace {

using kernels::AxisView;
using kernels::ElementOp;
using kernels::Reduce;

template <ElementOp op, class T>
Routine in_stages(const Reduce& kernel) {
  using Limits = std::numeric_limits<T>;
  const T lowest = Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
  int columns = 1;
  while (columns < kWarp && columns < kernel.view.inner) columns *= 2;

  std::vector<ReduceJob<op, T>> stages;
  int64_t partials = 0;
  for (AxisView view = kernel.view;; view.length = stages.back().chunks) {
    ReduceJob<op, T>& stage = stages.emplace_back();
    stage.view = view;
    stage.chunks = ceil_div(view.length, int64_t{kThreads} / columns * kRowsPerThread);
    stage.columns = columns;
    stage.identity = op == ElementOp::add ? T{} : lowest;
    if (stage.chunks <= 1) break;
    partials += view.outer * stage.chunks * view.inner;
  }
  stages.back().resume = kernel.resume;

  const auto grids = [stages](const Call& call) {
    std::vector<Grid> all;
    const T* in = call.at<T>(0);
    auto* spare = static_cast<T*>(call.workspace);
    for (ReduceJob<op, T> stage : stages) {
      stage.in = in;
      in = stage.out = stage.chunks <= 1 ? call.at<T>(1) : spare;
      if (stage.chunks > 1) spare += stage.view.outer * stage.chunks * stage.view.inner;
      all.push_back(grid_of(stage));
    }
    return all;
  };
  return {grids, partials * size_of(kernel.dtype)};
}

}  // namespace

Routine prepare(const Reduce& kernel) {
  return with_type(kernel.dtype, [&](auto zero) {
    using T = decltype(zero);
    return kernel.kind == Reduce::Kind::sum ? in_stages<ElementOp::add, T>(kernel)
                                            : in_stages<ElementOp::maximum, T>(kernel);
  });
}

}  // namespace pullback::cuda
