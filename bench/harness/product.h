#pragma once

#include <cstdint>

namespace pullback::bench {

/// c = a b in float32, for c of m by n. The matrices are dense and row-major, and c starts undefined.
struct Product {
  const float *a, *b;
  float* c;
  std::int64_t m, n, k;
  bool transpose_a, transpose_b;
  void* stream;  ///< On a GPU, the cudaStream_t to launch on
};

using Multiply = void (*)(const Product&);

/// One step of a ladder. It need not handle transposes.
struct Rung {
  const char* name;
  Multiply multiply;
};

}  // namespace pullback::bench
