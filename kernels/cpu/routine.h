#pragma once

#include <functional>

#include <pullback/kernels/cpu/kernel_set.h>

namespace pullback::kernels::cpu {

/// A kernel with every choice made that its description allows. It returns false if the launch fails. It
/// never allocates, but for the workspace of a thread other than the one that prepared it.
using Routine = std::function<bool(Arguments)>;

Routine prepare(const Kernel& kernel, const KernelSet& set);

/// Calls `f` with a row's bytes. For the common narrow rows they are a constant, so that copies are inlined.
template <class F>
auto with_width(int64_t bytes, F f) {
  switch (bytes) {
    case 4: return f(std::integral_constant<int64_t, 4>());
    case 8: return f(std::integral_constant<int64_t, 8>());
    case 12: return f(std::integral_constant<int64_t, 12>());
    case 16: return f(std::integral_constant<int64_t, 16>());
    case 64: return f(std::integral_constant<int64_t, 64>());
    default: return f(bytes);
  }
}

Routine prepare_map(const Map& map, const KernelSet& set);
Routine prepare_indexed(const Indexed& indexed);
Routine prepare_indexed_gemm(const IndexedGemm& kernel, const KernelSet& set);

}  // namespace pullback::kernels::cpu
