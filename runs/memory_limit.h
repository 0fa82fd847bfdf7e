#pragma once

namespace pullback {

/// Throws `InputError` if this process may not have so much memory. Linux grants more than it has, and later
/// kills the process without a word, so waiting for an allocation to fail is not enough.
void require_memory(double bytes,
                    const char* remedy = "smaller networks, fewer environments or a shorter rollout");

}  // namespace pullback
