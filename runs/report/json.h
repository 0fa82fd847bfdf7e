#pragma once

#include <nlohmann/json.hpp>

// How a report's data are written, so that they stay small and cannot become markup.
namespace pullback::report {

using Json = nlohmann::json;

/// As many digits as metrics.csv has, or null if it is not finite.
Json number(double value);
Json numbers(const std::vector<double>& values);
/// Text of any length, with its middle left out if it has more than `most_bytes`.
std::string shortened(const std::string& words, size_t most_bytes = 200);

/// One line of ASCII with no '<', for a script element. Bytes that are not UTF-8 become U+FFFD.
std::string inert(const Json& data);

}  // namespace pullback::report
