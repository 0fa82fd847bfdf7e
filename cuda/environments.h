#pragma once

#include <string_view>

#include <pullback/kernels/kernel.h>

namespace pullback::cuda {

/// The kernel that steps a built-in environment's packed rows (see envs/batch/packed_row.h), or null if it
/// has none.
kernels::External::Launcher environment_launcher(std::string_view name);

}  // namespace pullback::cuda
