#pragma once

#include <cstdint>

namespace pullback {

/// Throws `InputError` if this process may not have so much memory for each of its `runs`. Linux grants more
/// than it has, and later kills the process without a word, so waiting for an allocation to fail is not
/// enough.
void require_memory(double bytes, int64_t runs = 1,
                    const char* remedy = "smaller networks, fewer environments or a shorter rollout");

}  // namespace pullback
