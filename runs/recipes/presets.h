#pragma once

#include <string_view>

namespace pullback {

/// The tuned settings for an algorithm on an environment, as TOML. It is empty if there are none.
std::string_view preset(std::string_view algorithm, std::string_view environment);

}  // namespace pullback
