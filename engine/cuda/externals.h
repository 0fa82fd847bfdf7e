#pragma once

#include <string_view>

#include <pullback/kernels/kernel.h>

namespace pullback::cuda {

/// The kernel that steps a built-in environment, or null if it has none. envs/classic/cuda.cu defines this.
std::shared_ptr<kernels::External> classic_step(std::string_view name);

}  // namespace pullback::cuda
