#pragma once

namespace pullback {

constexpr double kLogRootTwoPi = 0.91893853320467274178;

}  // namespace pullback
