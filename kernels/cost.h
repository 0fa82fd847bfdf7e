#pragma once

#include <pullback/kernels/kernel.h>

namespace pullback::kernels {

/// The least that a launch must do. A multiply-add is two operations, and any elementwise op is one.
struct Cost {
  double flops = 0;
  double bytes = 0;  ///< Each element that it reads or writes, once
};

/// An external kernel's is unknown, and given as nothing.
Cost cost(const Kernel& kernel);

}  // namespace pullback::kernels
