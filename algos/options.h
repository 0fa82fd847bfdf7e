#pragma once

#include <optional>
#include <vector>

#include <pullback/nn/schedule.h>

namespace pullback::detail {

/// A struct of options lists its members as these, in `declare`, for config files and the like.
struct Option;

}  // namespace pullback::detail
