#pragma once

#include <string_view>

#include <pullback/kernels/kernel.h>

namespace pullback::cuda {

/// The kernel that steps a built-in environment, or null if it has none. envs/classic/cuda.cu defines this.
kernels::External::Launcher environment_launcher(std::string_view name);

}  // namespace pullback::cuda
