#pragma once

#include <pullback/kernels/cpu/isa/gemm_block.h>

// For a b that outgrows L1. A block of it is packed to stream from L2, so that a tile can stay in registers
// for hundreds of k, and what the next tiles need is fetched meanwhile.
namespace pullback::kernels::cpu::PULLBACK_ISA {

/// Needs a depth of at least 1. It gives the same bits as every other path.
template <class T>
void multiply_packed(const Block<T>& whole, bool transpose_b);

/// The same with both operands rounded to bfloat16. Splitting k at an even place changes no bit.
void multiply_in_bfloat16(const Block<float>& whole, bool transpose_b);

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
