#pragma once

#include <pullback/algos/learner.h>
#include <pullback/engine/files/files.h>

namespace pullback {

inline std::filesystem::path metrics_path(const std::filesystem::path& folder) {
  return folder / "metrics.csv";
}

/// A table of metrics, whose first column counts steps. Each row is written at once, so the file can be
/// followed.
class MetricsFile {
 public:
  /// Keeps the rows that are there up to this step, which drops any that came after a checkpoint.
  MetricsFile(const std::filesystem::path& path, int64_t last_step)
      : MetricsFile(path, part_up_to(path, last_step)) {}

  /// A mean that is not finite leaves its cell empty.
  void append(const std::vector<std::pair<std::string, int64_t>>& counts, const std::vector<Metric>& means);
  void sync() { file_.sync(); }
  int64_t rows() const { return rows_; }

 private:
  struct Part {
    int64_t rows = 0, bytes = 0;
  };

  MetricsFile(const std::filesystem::path& path, Part kept) : file_(path, kept.bytes), rows_(kept.rows) {}
  static Part part_up_to(const std::filesystem::path& path, int64_t last_step);

  OutputFile file_;
  int64_t rows_;
  std::string header_;
};

}  // namespace pullback
