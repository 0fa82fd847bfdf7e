#pragma once

#include <span>

#include <pullback/kernels/kernel.h>

namespace pullback::kernels::cpu {

/// A launch's pointers: inputs, then outputs.
using Arguments = void* const*;

/// One elementwise op over `count` values. Bit i of `uniform` says that operand i is one value for all.
using Loop = void (*)(const void* a, const void* b, const void* c, void* out, int64_t count,
                      unsigned uniform);

/// One of patterns.h over `count` values. Every slot points to something, even one that the pattern lacks.
using PatternLoop = void (*)(const void* const* slots, void* out, int64_t count);

/// The loops that gain from wide vectors, compiled for one instruction set.
struct KernelSet {
  const char* name;
  Loop (*formula)(ElementOp op, DType operands, int64_t count);
  Loop (*cast)(DType from, DType to);
  Loop (*where)(DType branches);
  PatternLoop (*pattern)(size_t number);
  void (*gemm)(const Gemm&, Arguments);
  void (*reduce)(const Reduce&, Arguments);
  void (*random)(const Random&, Arguments);
  /// Writes the transpose of a float matrix of `rows` by `columns`, whose rows start `pitch` apart.
  void (*transpose)(DType, const void* in, int64_t pitch, void* out, int64_t rows, int64_t columns);
};

/// The sets that this processor can run, the fastest last.
std::span<const KernelSet* const> supported_kernel_sets();

}  // namespace pullback::kernels::cpu
