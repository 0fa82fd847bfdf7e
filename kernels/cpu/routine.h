#pragma once

#include <functional>

#include <pullback/kernels/cpu/kernel_set.h>

namespace pullback::kernels::cpu {

/// A kernel with every choice made that its description allows. It never allocates, and returns false if
/// the launch fails.
using Routine = std::function<bool(Arguments)>;

Routine prepare(const Kernel& kernel, const KernelSet& set);

Routine prepare_map(const Map& map, const KernelSet& set);
Routine prepare_indexed(const Indexed& indexed);

}  // namespace pullback::kernels::cpu
