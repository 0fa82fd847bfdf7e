#pragma once

#include <filesystem>
#include <optional>

namespace pullback {

/// How many cores' worth of time this process's control groups allow it, if they limit that, as containers
/// do.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace pullback
