// Runs the threads of one block, and gives them barriers, shuffles and votes.
#pragma once

#include <cuda_runtime.h>

namespace pullback::emulator {

inline constexpr unsigned kMaxBlockThreads = 1024;

/// Runs the block that blockIdx and blockDim describe, from its first thread or from its last.
void run_block(const BoundKernel& kernel, bool backwards);

}  // namespace pullback::emulator
