#pragma once

#include <pullback/bench/harness/product.h>

// What cpu/isa/ exports. Like the library's kernels, it is compiled once for each instruction set, with the
// same flags, and may define no symbol outside the namespace that PULLBACK_ISA names.
namespace pullback::bench {

struct Ladder {
  Rung rungs[7];
};

/// What the library's kernels are measured against.
struct Yardsticks {
  Multiply eigen;
  void (*multiply_adds)(float* counts, std::int64_t jobs, void* stream);
  std::int64_t multiply_adds_per_job;
  float (*read)(const float* values, std::int64_t count);
};

}  // namespace pullback::bench
