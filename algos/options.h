#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <pullback/nn/schedule.h>

namespace pullback {

/// Values by name, as a config file has them.
using Settings = std::map<std::string, std::string>;

namespace detail {

/// A struct of options lists its members as these, in `declare`, for config files and the like.
struct Option;

}  // namespace detail
}  // namespace pullback
