#pragma once

#include <cstdint>

namespace pullback::kernels::cpu {

inline constexpr int64_t kMostCachedBytes = 512 * 1024, kWorkspaceBytes = 2 * kMostCachedBytes;
/// A narrower product needs no workspace, unless it is in bfloat16.
inline constexpr int64_t kLeastPackedColumns = 128;

/// How much a kernel can keep in this processor's L2 cache while its other operands pass through.
int64_t cached_bytes();

/// This thread's room for packed operands, which would be too much for some stacks. The first call allocates.
void* workspace();

}  // namespace pullback::kernels::cpu
