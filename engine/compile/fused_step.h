#pragma once

#include <pullback/engine/compile/rows.h>

namespace pullback::compiler {

/// Steps that are to be one kernel on a GPU.
struct Fusion {
  struct Member {
    Step step;
    std::optional<Division> division;  ///< Without one, each block computes all of it.
  };

  int64_t rows = 0;
  std::vector<Member> body{};
  std::vector<Step> tail{};
};

/// `divide`, with what a block of a GPU can and cannot do.
std::optional<Division> divide_among_blocks(const Program& program, const Step& step, int64_t rows);
/// Whether one block would take no longer over it than a launch costs.
bool suits_one_block(const Program& program, const Step& step);

/// `uses` counts each value's readers, as `Program::use_counts` does.
Step fused_step(const Program& program, const Fusion& fusion, const std::vector<int>& uses);

/// The same for a body that is the whole program, and may be repeated. Blocks keep the variables that it
/// assigns, and the steps that follow the first commit them.
std::vector<Step> repeating_steps(Program& program, const Fusion& fusion);

}  // namespace pullback::compiler
