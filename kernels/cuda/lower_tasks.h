#pragma once

#include <pullback/kernels/cuda/block_program.h>
#include <pullback/kernels/fused.h>

namespace pullback::cuda {

/// A task that has no place yet in a program, or in shared memory.
struct LooseTask {
  Task task{};
  std::vector<kernels::FusedSteps::Operand> operands{};
  MapCode code{};
  int cost = 0;  ///< Roughly the clocks that one item takes
};

/// Tasks that may run in one phase.
struct TaskGroup {
  std::vector<LooseTask> tasks;
  std::vector<kernels::FusedSteps::Operand> reads, writes;
  bool can_fail, commits;
};

/// What a step becomes, for tiles of `tile` out of so many rows.
std::vector<TaskGroup> lower_to_tasks(const kernels::FusedSteps::Step& step, int64_t rows, int tile);

}  // namespace pullback::cuda
