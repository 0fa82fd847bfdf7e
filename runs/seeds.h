#pragma once

#include <filesystem>
#include <vector>

// Several seeds of one config: a folder that holds the runs seed-0, seed-1 and so on.
namespace pullback {

/// The runs of such a folder, in the order of their seeds. Any other path has none.
std::vector<std::filesystem::path> seed_folders(const std::filesystem::path& folder);

}  // namespace pullback
