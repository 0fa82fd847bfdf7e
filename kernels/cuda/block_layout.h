#pragma once

#include <pullback/kernels/cuda/block_program.h>
#include <pullback/kernels/fused.h>

namespace pullback::cuda {

/// A fused kernel with every choice made, and no pointers yet.
struct BlockLayout {
  BlockLaunch launch{};  ///< For its rows, with the tail
  int tail_shared_bytes = 0;
  std::vector<uint4> constants{};
};

/// Takes the tallest tile with which a block needs at most so much shared memory. There may be none.
std::optional<BlockLayout> lay_out(const kernels::FusedSteps& steps, int most_shared_bytes);

}  // namespace pullback::cuda
