#include <cmath>
#include <iomanip>

#include <pullback/engine/files.h>
#include <pullback/runs/metrics_file.h>

namespace pullback {
namespace {

/// An agent's metric may be called anything. A spreadsheet must still see one cell of text.
std::string heading(const std::string& name) {
  const bool is_formula = name.find_first_of("=+-@\t\r") == 0;
  if (!is_formula && name.find_first_of(",\"\r\n") == std::string::npos) return name;
  return text(std::quoted(is_formula ? '\'' + name : name, '"', '"'));
}

int64_t existing(const std::filesystem::path& path, int64_t bytes) {
  std::error_code missing;
  if (const auto size = static_cast<int64_t>(file_size(path, missing)); bytes > 0 && size < bytes)
    fail<InputError>(path.string(), " is missing rows that the checkpoint had already written");
  return bytes;
}

}  // namespace

MetricsFile::MetricsFile(const std::filesystem::path& path, int64_t bytes)
    : file_(path, existing(path, bytes)), bytes_(bytes) {}

void MetricsFile::append(const std::vector<std::pair<std::string, int64_t>>& counts,
                         const std::vector<Metric>& means) {
  std::vector<std::string> headings, cells;
  for (const auto& [name, count] : counts) {
    headings.push_back(heading(name));
    cells.push_back(std::to_string(count));
  }
  for (const auto& [name, mean] : means) {
    headings.push_back(heading(name));
    cells.push_back(std::isfinite(mean) ? text(mean) : "");
  }
  const std::string lines = (bytes_ == 0 ? join(headings, ",") + '\n' : "") + join(cells, ",") + '\n';
  file_.append(lines);
  bytes_ += std::ssize(lines);
}

}  // namespace pullback
