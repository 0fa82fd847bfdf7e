#pragma once

#include <mutex>

#include <pullback/envs/box2d/bipedal_walker.h>
#include <pullback/envs/box2d/stump_tracks.h>
#include <pullback/envs/built_in.h>

namespace pullback {

/// Only the first call does anything.
inline void register_walkers(const detail::MakeEnvironment& walker,
                             const detail::MakeEnvironment& stump_tracks) {
  static std::once_flag once;
  std::call_once(once, [&] {
    register_environment(
        {{walker, /*is_plentiful=*/true}, BipedalWalker::kName, "walk over rough ground on two legs"});
    register_environment({{stump_tracks, /*is_plentiful=*/true},
                          StumpTracks::kName,
                          "walk over stumps; a task is their height and spacing"});
  });
}

}  // namespace pullback
