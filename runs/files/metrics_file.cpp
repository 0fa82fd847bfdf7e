#include <algorithm>
#include <charconv>
#include <cmath>
#include <iomanip>

#include <pullback/engine/support/names.h>
#include <pullback/runs/files/metrics_file.h>

namespace pullback {
namespace {

/// An agent's metric may be called anything. A spreadsheet must still see one cell of text.
std::string heading(const std::string& name) {
  const size_t first = name.find_first_not_of(' ');
  const bool is_formula = first != std::string::npos && name.find_first_of("=+-@\t\r\n") == first;
  if (!is_formula && name.find_first_of(",;\"\t\r\n") == std::string::npos) return name;
  return text(std::quoted(is_formula ? '\'' + name : name, '"', '"'));
}

/// The headings, without the marks that a spreadsheet may have added to them.
std::vector<std::string> bare_headings(std::string_view header) {
  if (constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF"; header.starts_with(kByteOrderMark))
    header.remove_prefix(kByteOrderMark.size());
  std::vector<std::string> headings(1);
  bool is_in_quotes = false;
  for (const char c : header) {
    if (c == '"') {
      is_in_quotes = !is_in_quotes;
    } else if (c == ',' && !is_in_quotes) {
      headings.emplace_back();
    } else if (c != '\r' && c != '\n') {
      headings.back() += c;
    }
  }
  return headings;
}

/// A header that is missing, or no longer has the same first column, says nothing of where the cells go.
std::vector<size_t> sources_for(const std::vector<std::string>& stored,
                                const std::vector<std::string>& given) {
  const bool is_as_given = stored == given || stored[0] != given[0];
  std::vector<size_t> sources(is_as_given ? given.size() : stored.size());
  for (size_t i = 0; i < sources.size(); ++i)
    sources[i] = is_as_given ? i : std::ranges::find(given, stored[i]) - given.begin();
  return sources;
}

}  // namespace

// It goes by steps and not by bytes, so a file that a spreadsheet has saved again is still cut between rows.
MetricsFile::Part MetricsFile::part_up_to(const std::filesystem::path& path, int64_t last_step) {
  refuse_special_file(path);
  if (!exists(path)) return {};
  std::ifstream in = open_file(path);
  Part kept;
  int64_t bytes = 0;
  std::string header, last;
  bool is_in_quotes = false;  // A heading may hold a line break.
  // A last line with no end was cut short.
  for (std::string line; std::getline(in, line) && !in.eof();) {
    bytes += std::ssize(line) + 1;
    int64_t step = 0;
    const bool is_row =
        !is_in_quotes && std::from_chars(line.data(), line.data() + line.size(), step).ec == std::errc();
    if (is_row && step <= last_step) {
      ++kept.rows;
      kept.bytes = bytes;
      last = line;
    }
    if (!is_row && kept.rows == 0) header += line;
    if (kept.rows == 0) is_in_quotes ^= std::ranges::count(line, '"') % 2 == 1;
  }
  if (in.bad()) fail("cannot read ", path.string());
  if (kept.rows > 0) kept.header = header;
  std::ranges::replace(last, ',', ' ');
  std::istringstream cells(last);
  cells.imbue(std::locale::classic());
  for (double number = 0; cells >> number;) kept.last.push_back(number);
  return kept;
}

std::vector<std::string> MetricsFile::append(const std::vector<std::pair<std::string, int64_t>>& counts,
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
  std::vector<std::string> left_out;
  if (header_.empty()) {
    header_ = header;
    sources_ = sources_for(bare_headings(stored_header_), bare_headings(header));
    for (size_t i = 0; i < headings.size(); ++i) {
      if (std::ranges::count(sources_, i) == 0) left_out.push_back(headings[i]);
    }
  }
  if (header != header_) fail("metrics must keep their names, but ", header_, " became ", header);
  std::vector<std::string> row;
  for (const size_t source : sources_) row.push_back(source < cells.size() ? cells[source] : "");
  file_.append((rows_ == 0 ? header + '\n' : "") + join(row, ",") + '\n');
  ++rows_;
  return left_out;
}

}  // namespace pullback
