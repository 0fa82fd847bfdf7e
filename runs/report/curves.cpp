#include <algorithm>
#include <cmath>

#include <pullback/engine/files/files.h>
#include <pullback/engine/os/os.h>
#include <pullback/kernels/error.h>
#include <pullback/runs/report/curves.h>

namespace pullback::report {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

class CsvReader {
 public:
  explicit CsvReader(const std::filesystem::path& file) : file_(file), in_(open_file(file)) {
    for (const unsigned char mark : {0xEF, 0xBB, 0xBF}) {  // A byte-order mark
      if (in_.peek() == mark) in_.get();
    }
  }

  /// Reads the next row that is not blank, and returns false if the file ends before its line does.
  bool next(std::vector<std::string>& cells) {
    constexpr int64_t kLongestRow = 1 << 20;
    std::streambuf& bytes = *in_.rdbuf();
    cells.assign(1, {});
    bool is_quoted = false;
    line_ = next_line_;
    for (int64_t length = 0; length < kLongestRow; ++length) {
      const int c = bytes.sbumpc();
      if (c == EOF && is_quoted && next_line_ > line_) refuse("a quote is never closed");
      if (c == EOF) return false;
      const bool ends_line = c == '\n' || (c == '\r' && bytes.sgetc() != '\n');
      if (ends_line) ++next_line_;
      if (c == '"' && !(is_quoted && bytes.sgetc() == '"' && bytes.sbumpc() != EOF)) {
        is_quoted = !is_quoted;
      } else if (is_quoted || (c != ',' && c != '\r' && c != '\n')) {
        cells.back() += static_cast<char>(c);
      } else if (c == ',') {
        cells.emplace_back();
      } else if (ends_line) {
        if (cells.size() > 1 || !cells[0].empty()) return true;
        line_ = next_line_;
      }
    }
    refuse("it is longer than ", kLongestRow, " bytes");
  }

  double number_in(const std::string& cell) const {
    const std::optional<double> value = cell.empty() ? kMissing : os::parse_double(cell);
    if (!value) refuse('\'', cell.substr(0, 40), "' is not a number");
    return *value;
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail<InputError>(file_.string(), ", line ", line_, ": ", parts...);
  }

 private:
  std::filesystem::path file_;
  std::ifstream in_;
  int64_t line_ = 1, next_line_ = 1;
};

/// Gathers rows into points. Whenever it has too many, it joins them in pairs.
class Thinner {
 public:
  explicit Thinner(size_t most_points) : most_points_(most_points / 2 * 2) {}

  void add(double steps, const std::vector<double>& values) {
    if (rows_ == rows_per_point_ * static_cast<int64_t>(most_points_)) halve();
    if (rows_++ % rows_per_point_ == 0) points_.push_back({0, std::vector<Sum>(values.size())});
    points_.back().steps = steps;
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::isfinite(values[i])) points_.back().sums[i].add({values[i], 1});
    }
  }

  void pour_into(Curves& curves) const {
    curves.rows_per_point = rows_per_point_;
    for (const auto& [steps, sums] : points_) {
      curves.steps.push_back(steps);
      for (size_t i = 0; i < sums.size(); ++i)
        curves.metrics[i].values.push_back(sums[i].count > 0 ? sums[i].total / sums[i].count : kMissing);
    }
  }

 private:
  struct Sum {
    double total = 0, count = 0;

    void add(Sum other) {
      total += other.total;
      count += other.count;
    }
  };
  struct Bucket {
    double steps = 0;
    std::vector<Sum> sums;
  };

  void halve() {
    for (size_t pair = 0; pair < most_points_ / 2; ++pair) {
      Bucket both = std::move(points_[2 * pair + 1]);
      for (size_t i = 0; i < both.sums.size(); ++i) both.sums[i].add(points_[2 * pair].sums[i]);
      points_[pair] = std::move(both);
    }
    points_.resize(most_points_ / 2);
    rows_per_point_ *= 2;
  }

  size_t most_points_;
  std::vector<Bucket> points_;
  int64_t rows_ = 0, rows_per_point_ = 1;
};

}  // namespace

const Curves::Metric* Curves::find(std::string_view name) const {
  const auto found = std::ranges::find(metrics, name, &Metric::name);
  return found != metrics.end() ? &*found : nullptr;
}

Curves read_curves(const std::filesystem::path& file, size_t most_values) {
  constexpr size_t kFewestPoints = 8;
  refuse_special_file(file);
  CsvReader reader(file);
  Curves curves;
  std::vector<std::string> headings, cells;
  const bool has_headings = reader.next(headings);
  if (has_headings ? headings[0] != "steps" : !std::string_view("steps").starts_with(headings[0]))
    reader.refuse("its first column must be 'steps', followed by a comma");
  if (!has_headings) return curves;

  std::vector<size_t> columns;
  for (size_t column = 1; column < headings.size(); ++column) {
    if (headings[column] == "updates" || headings[column] == "episodes") continue;
    if (columns.size() == Curves::kMostMetrics) {
      ++curves.metrics_left_out;
    } else {
      columns.push_back(column);
      curves.metrics.push_back({headings[column]});
    }
  }

  Thinner thinner(std::clamp(most_values / (columns.size() + 1), kFewestPoints, Curves::kMostPoints));
  std::vector<double> values(columns.size());
  double latest_steps = 0;
  for (bool is_whole = true; is_whole;) {
    is_whole = reader.next(cells);
    if (!is_whole && cells.size() < std::max<size_t>(headings.size(), 2)) break;
    if (!is_whole) cells.back().clear();  // Its writer may be partway through this number.
    if (cells.size() != headings.size())
      reader.refuse("it has ", cells.size(), " cells, but there are ", headings.size(), " columns");
    const double steps = reader.number_in(cells[0]);
    if (!(steps >= latest_steps && steps < 1e19))
      reader.refuse("'", cells[0].substr(0, 40), "' is not a count of steps that can follow the one before");
    for (size_t i = 0; i < columns.size(); ++i) values[i] = reader.number_in(cells[columns[i]]);
    thinner.add(latest_steps = steps, values);
  }
  thinner.pour_into(curves);
  return curves;
}

Trend trend_of(const std::vector<double>& steps, const std::vector<double>& values) {
  constexpr size_t kFewestPoints = 5;
  constexpr double kClearChange = 4;  // In median jumps from point to point, each about a standard deviation
  std::vector<size_t> known;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) known.push_back(i);
  }
  if (known.empty()) return {"unknown", kMissing, kMissing};

  double total = 0, count = 0;
  std::vector<double> jumps;
  for (size_t i = 0; i < known.size(); ++i) {
    if (i > 0) jumps.push_back(std::abs(values[known[i]] - values[known[i - 1]]));
    if (steps[known[i]] < 0.9 * steps[known.back()]) continue;
    total += values[known[i]];
    ++count;
  }
  Trend trend{"unknown", values[known[0]], total / count};
  if (known.size() < kFewestPoints) return trend;
  std::ranges::sort(jumps);
  // A constant's mean may differ from it by rounding.
  const double noise = std::max(jumps[jumps.size() / 2], 1e-3 * std::abs(trend.first));
  const double change = trend.last - trend.first;
  trend.verdict = std::abs(change) <= kClearChange * noise ? "flat" : change > 0 ? "rose" : "fell";
  return trend;
}

}  // namespace pullback::report
