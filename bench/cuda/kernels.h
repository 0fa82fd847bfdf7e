#pragma once

#include <vector>

#include <pullback/bench/harness/product.h>

namespace pullback::bench {

std::vector<Rung> cuda_ladder();

/// See `Target::multiply_adds`. A job is one thread.
inline constexpr int kMultiplyAddsPerThread = 8192;
void queue_multiply_adds(float* counts, std::int64_t jobs, void* stream);

}  // namespace pullback::bench
