// A fused kernel is one launch, or two if it has sums: the second adds them up, and then runs the tail.
#include <pullback/kernels/cuda/block_layout.h>
#include <pullback/kernels/cuda/block_program.cuh>

namespace pullback::cuda {
namespace {

using kernels::External;
using kernels::FusedSteps;

struct NoRowStep {
  __device__ void operator()(const int64_t*, int64_t, const void*, const void*, void*) const {}
};

/// `times` is read as the grid is queued.
Grid block_grid(External::BlockLauncher launcher, BlockLaunch program, const int64_t* times) {
  return {[=](cudaStream_t stream) mutable {
    program.times = times != nullptr ? *times : 0;
    launcher(&program, stream);
  }};
}

BlockLaunch adding_up(BlockLaunch program, int tail_shared_bytes) {
  program.parts[0] = {};
  program.partial_blocks = program.blocks;
  program.blocks = static_cast<int>(ceil_div(program.sum_floats, BlockLaunch::kColumnsInBlock));
  program.shared_bytes = std::max<int>(tail_shared_bytes, BlockProgram::kImage + kThreads * sizeof(uint4));
  return program;
}

}  // namespace

std::optional<Routine> prepare(const FusedSteps& steps, int most_shared_bytes) {
  std::optional<BlockLayout> layout = lay_out(steps, most_shared_bytes);
  if (!layout) return std::nullopt;
  External::BlockLauncher launcher = launch_block_program<NoRowStep>;
  for (const FusedSteps::Step& step : steps.body) {
    if (const auto* external = std::get_if<External>(&step.kernel)) {
      launcher = external->block_launcher;
      std::ranges::copy(external->parameters, layout->launch.parameters);
    }
  }
  const auto grids = [launcher, blank = layout->launch, tail_bytes = layout->tail_shared_bytes,
                      count = steps.arguments,
                      repeats = steps.repeats](const Call& call) -> std::vector<Grid> {
    BlockLaunch program = blank;
    std::copy_n(call.arguments, count, program.arguments);
    program.constants = static_cast<uint4*>(call.constants);
    program.partials = program.sum_floats > 0 ? static_cast<float*>(call.workspace) : nullptr;
    program.fault = call.guard;
    program.ends_run = call.ends_run;
    if (program.sum_floats == 0) {
      program.shared_bytes = std::max(program.shared_bytes, tail_bytes);
      return {block_grid(launcher, program, repeats ? call.times : nullptr)};
    }
    const BlockLaunch second = adding_up(program, tail_bytes);
    program.parts[1] = {};
    return {block_grid(launcher, program, nullptr),
            block_grid(launch_block_program<NoRowStep>, second, nullptr)};
  };
  return Routine{
      .grids = grids,
      .workspace_bytes = int64_t{layout->launch.blocks} * layout->launch.sum_floats * int64_t{sizeof(float)},
      .constants = std::move(layout->constants)};
}

}  // namespace pullback::cuda
