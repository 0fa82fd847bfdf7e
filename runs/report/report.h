#pragma once

#include <filesystem>
#include <vector>

namespace pullback {

class Outside;

/// Writes one self-contained page on these runs, which may still be going. A folder may also hold the runs of
/// several seeds. Returns what had to be left out, and why. docs/reports.md gives the limits.
///
/// Throws `InputError` if a folder is not a run, if its metrics are damaged, or if `file` is another of a
/// run's files.
std::vector<std::string> write_report(const std::vector<std::filesystem::path>& folders,
                                      const std::filesystem::path& file);
/// The same, for runs whose environments it may have to be given.
std::vector<std::string> write_report(const std::vector<std::filesystem::path>& folders,
                                      const std::filesystem::path& file, const Outside& outside);

}  // namespace pullback
