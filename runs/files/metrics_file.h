#pragma once

#include <pullback/algos/learner.h>
#include <pullback/engine/files/files.h>

namespace pullback {

/// A table of metrics, whose first column counts steps. Each row is written at once, so the file can be
/// followed.
class MetricsFile {
 public:
  /// Keeps the rows that are there up to this step, which drops any that came after a checkpoint.
  MetricsFile(const std::filesystem::path& path, int64_t last_step)
      : MetricsFile(path, part_up_to(path, last_step)) {}

  /// A mean that is not finite leaves its cell empty. A file that was begun with other columns keeps those,
  /// and the first call returns the headings for which it has none.
  std::vector<std::string> append(const std::vector<std::pair<std::string, int64_t>>& counts,
                                  const std::vector<Metric>& means);
  void sync() { file_.sync(); }
  int64_t rows() const { return rows_; }
  /// The numbers in the last row that was kept, up to any that cannot be read.
  const std::vector<double>& last_kept() const { return last_kept_; }

 private:
  struct Part {
    int64_t rows = 0, bytes = 0;
    std::string header{};
    std::vector<double> last{};
  };

  MetricsFile(const std::filesystem::path& path, const Part& kept)
      : file_(path, kept.bytes), rows_(kept.rows), last_kept_(kept.last), stored_header_(kept.header) {}
  static Part part_up_to(const std::filesystem::path& path, int64_t last_step);

  OutputFile file_;
  int64_t rows_;
  std::vector<double> last_kept_;
  std::string stored_header_, header_;
  std::vector<size_t> sources_;  ///< For each column, which cell of a row it takes. Past the last is none.
};

}  // namespace pullback
