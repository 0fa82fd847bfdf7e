#include <algorithm>
#include <charconv>
#include <cmath>
#include <iomanip>

#include <pullback/engine/support/names.h>
#include <pullback/runs/metrics_file.h>

namespace pullback {
namespace {

/// An agent's metric may be called anything. A spreadsheet must still see one cell of text.
std::string heading(const std::string& name) {
  const size_t first = name.find_first_not_of(' ');
  const bool is_formula = first != std::string::npos && name.find_first_of("=+-@\t\r\n") == first;
  if (!is_formula && name.find_first_of(",;\"\t\r\n") == std::string::npos) return name;
  return text(std::quoted(is_formula ? '\'' + name : name, '"', '"'));
}

}  // namespace

// It goes by steps and not by bytes, so a file that a spreadsheet has saved again is still cut between rows.
MetricsFile::Part MetricsFile::part_up_to(const std::filesystem::path& path, int64_t last_step) {
  refuse_special_file(path);
  if (!exists(path)) return {};
  std::ifstream in = open_file(path);
  Part kept;
  int64_t bytes = 0;
  bool is_in_quotes = false;  // A heading may hold a line break.
  // A last line with no end was cut short.
  for (std::string line; std::getline(in, line) && !in.eof();) {
    bytes += std::ssize(line) + 1;
    int64_t step = 0;
    const bool is_row =
        !is_in_quotes && std::from_chars(line.data(), line.data() + line.size(), step).ec == std::errc();
    if (is_row && step <= last_step) kept = {kept.rows + 1, bytes};
    if (kept.rows == 0) is_in_quotes ^= std::ranges::count(line, '"') % 2 == 1;
  }
  if (in.bad()) fail("cannot read ", path.string());
  return kept;
}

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
  const std::string header = join(headings, ",");
  if (header_.empty()) header_ = header;
  if (header != header_) fail("metrics must keep their names, but ", header_, " became ", header);
  file_.append((rows_ == 0 ? header + '\n' : "") + join(cells, ",") + '\n');
  ++rows_;
}

}  // namespace pullback
