#include <pullback/engine/compile/passes.h>

namespace pullback::compiler {
namespace {

using kernels::Gemm;
using kernels::Indexed;
using kernels::IndexedGemm;

/// Whether the slices are large, are more than their array, and are all of the product's operand.
bool is_worth_joining(const IndexedGemm& both) {
  const auto& [indexed, gemm] = both;
  const int64_t each = indexed.count * indexed.view.inner, all = indexed.view.outer * each;
  if (all * size_of(indexed.dtype) < kLargeBytes || indexed.count <= indexed.view.length) return false;
  if (gemm.precision != Precision::float32 || gemm.n == 0 || gemm.k == 0) return false;
  const bool has_rows = both.takes() ? !gemm.transpose_a || !gemm.transpose_b : !gemm.transpose_a;
  return has_rows && all == gemm.batch * gemm.m * (both.takes() ? gemm.k : gemm.n) &&
         indexed.view.outer % gemm.batch == 0 && each % both.row_size() == 0;
}

}  // namespace

void fuse_windows(Program& program) {
  if (!program.device.is_host()) return;
  const std::vector<int> uses = program.use_counts(), producers = program.producers();
  for (Step& step : program.steps) {
    if (step.inputs.empty() || step.inputs[0].offset != 0 || producers[step.inputs[0].value] < 0) continue;
    const Step& source = program.steps[producers[step.inputs[0].value]];
    const bool takes = step.as<Gemm>() != nullptr;
    const Step &moving = takes ? source : step, &product = takes ? step : source;
    const Indexed* indexed = moving.as<Indexed>();
    if (indexed == nullptr || product.as<Gemm>() == nullptr) continue;
    if (indexed->kind != (takes ? Indexed::Kind::take : Indexed::Kind::scatter_add)) continue;
    const IndexedGemm both{*indexed, *product.as<Gemm>()};
    // Taking again is cheap, and multiplying again is not.
    if (!is_worth_joining(both) || (!takes && uses[step.inputs[0].value] > 1)) continue;

    Step joined{both, product.inputs, step.outputs, moving.origin};
    if (takes) joined.inputs[0] = moving.inputs[0];
    joined.inputs.push_back(moving.inputs[1]);
    step = std::move(joined);
  }
  remove_dead_code(program);
}

}  // namespace pullback::compiler
