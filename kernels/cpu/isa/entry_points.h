#pragma once

#include <pullback/kernels/cpu/kernel_set.h>

// This folder is compiled once for each instruction set, into the namespace that PULLBACK_ISA names. It may
// define no symbol outside that namespace, or the linker could hand AVX-512 code to an older processor.
namespace pullback::kernels::cpu::PULLBACK_ISA {

Loop formula_loop(ElementOp op, DType operands, int64_t count);
Loop cast_loop(DType from, DType to);
Loop where_loop(DType branches);
PatternLoop pattern_loop(size_t number);
void gemm(const Gemm& kernel, Arguments arguments);
void reduce(const Reduce& kernel, Arguments arguments);
void random(const Random& kernel, Arguments arguments);
void transpose(DType dtype, const void* in, int64_t pitch, void* out, int64_t rows, int64_t columns);

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
