#pragma once

#include <pullback/kernels/cpu/isa/gemm_block.h>

// Half or more of what leaves a ReLU is 0, forwards and backwards, and adding 0 changes no sum. This path
// visits only the other elements of a. It loads b again for each row, so it gains only if there are enough.
namespace pullback::kernels::cpu::PULLBACK_ISA {

/// It is compiled only for the instruction sets on which it has been timed.
template <class T>
inline constexpr bool kCanSkipZeros = std::is_same_v<T, float>&& Simd<T>::kLanes >= 8;

/// Judges from the shape and a sample of a.
bool has_zeros_to_skip(const Block<float>& whole);

/// Gives the tiles' bits, NaN for 0 times infinity included. Tanh is left to the caller.
void multiply_skipping_zeros(const Block<float>& whole, bool transpose_b);

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
