#pragma once

#include <pullback/kernels/cuda/routine.h>

namespace pullback::cuda {

/// Grids that do not depend on each other.
using Wave = std::vector<Grid>;

/// Queues some work, given where the device holds the table of jobs.
using WaveLaunch = std::function<void(const void* table, cudaStream_t)>;

/// Joins the wave's grids into as few launches as it can, and appends their jobs to `table`.
std::vector<WaveLaunch> join(const Wave& wave, std::vector<uint4>& table);

}  // namespace pullback::cuda
