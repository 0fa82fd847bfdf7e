#pragma once

#include <pullback/algos/learner.h>
#include <pullback/engine/files.h>

namespace pullback {

inline std::filesystem::path metrics_path(const std::filesystem::path& folder) {
  return folder / "metrics.csv";
}

/// A table of metrics. Each row is flushed as it is written, so the file can be followed.
class MetricsFile {
 public:
  /// Keeps the first `bytes` of the file, which drops any rows that came after the checkpoint.
  MetricsFile(const std::filesystem::path& path, int64_t bytes);

  /// A mean that is not finite leaves its cell empty.
  void append(const std::vector<std::pair<std::string, int64_t>>& counts, const std::vector<Metric>& means);
  int64_t bytes() const { return bytes_; }

 private:
  OutputFile file_;
  int64_t bytes_;
};

}  // namespace pullback
