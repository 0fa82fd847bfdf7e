#pragma once

#include <pullback/kernels/kernel.h>

namespace pullback::kernels::cpu {

/// Copies positions [begin, begin + count) of a strided array into a dense one.
using Expand = void (*)(const Layout& layout, const void* source, int64_t begin, int64_t count, void* target);

Expand expander(DType dtype);

}  // namespace pullback::kernels::cpu
