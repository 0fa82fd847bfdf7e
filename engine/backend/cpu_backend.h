#pragma once

#include <pullback/engine/backend/backend.h>
#include <pullback/kernels/cpu/kernel_set.h>

namespace pullback {

/// The CPU with the given kernels, which the processor must support. `Device::cpu()` chooses for itself.
std::unique_ptr<Backend> make_cpu_backend(const kernels::cpu::KernelSet& set);

}  // namespace pullback
