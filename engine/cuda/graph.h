#pragma once

#include <pullback/engine/backend/backend.h>
#include <pullback/engine/cuda/context.h>

namespace pullback::cuda {

/// A plan as a CUDA graph.
std::unique_ptr<Executable> make_graph(Context& context, Device device, const std::vector<Launch>& launches,
                                       std::span<const Slot> slots);

/// Runs `work`, during which this thread's graphs are queued without waiting to see whether they fail.
void run_pipelined(const std::function<void()>& work);

}  // namespace pullback::cuda
