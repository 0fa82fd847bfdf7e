#pragma once

#include <cstdint>

namespace pullback {

/// Throws `InputError` if this process may not have so many bytes, beside those of its large tensors. Linux
/// grants more than it has, and later kills the process without a word, so waiting for an allocation to fail
/// is not enough.
void require_memory(
    double bytes,
    const char* remedy = "smaller networks, batches or buffers, or fewer environments or threads");

/// The CPU's allocator tells this of each block that it is about to make, and with a negative size of each
/// that it frees.
void count_memory(int64_t bytes);

}  // namespace pullback
