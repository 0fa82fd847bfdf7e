#pragma once

namespace pullback {

/// Lets `built_in_environment`, and so a config, make BipedalWalker-v3 and StumpTracks. Link
/// `pullback::walker` to call it. Do so before starting any threads.
void offer_walker();

}  // namespace pullback
