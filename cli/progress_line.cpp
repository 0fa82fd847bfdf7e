#include <iomanip>
#include <iostream>

#include <pullback/cli/progress_line.h>
#include <pullback/engine/os/os.h>

namespace pullback {
namespace {

std::string abbreviated(double count) {
  if (count < 1e4) return text(std::llround(count));
  return count < 999.5e3 ? text(std::llround(count / 1e3), 'k')
                         : text(std::fixed, std::setprecision(2), count / 1e6, 'M');
}

std::string duration(double seconds) {
  if (seconds < 100) return text(std::fixed, std::setprecision(1), seconds, " s");
  const long long minutes = std::llround(seconds / 60);
  return minutes < 60 ? text(minutes, " min") : text(minutes / 60, " h ", minutes % 60, " min");
}

}  // namespace

ProgressLine::ProgressLine() : is_terminal_(os::has_terminal()) {}

void ProgressLine::operator()(const Progress& progress) {
  for (; warnings_shown_ < progress.warnings.size(); ++warnings_shown_) {
    end_line();
    std::cerr << "Warning, after " << progress.steps << " steps: " << progress.warnings[warnings_shown_]
              << '\n';
  }
  if (!progress.finished() && progress.seconds - drawn_at_ >= (is_terminal_ ? 0.1 : 5)) draw(progress);
}

void ProgressLine::finish(const Progress& progress) {
  if (progress.steps > progress.resumed_steps) draw(progress);
  end_line();
}

void ProgressLine::draw(const Progress& progress) {
  drawn_at_ = progress.seconds;
  const auto steps = static_cast<double>(progress.steps),
             total = std::max(static_cast<double>(progress.total_steps), steps);
  const double rate = (steps - static_cast<double>(progress.resumed_steps)) / progress.seconds;
  const std::string line =
      text(std::setw(3), static_cast<int>(100 * steps / total), "%  ", abbreviated(steps), " steps  return ",
           progress.mean_return ? text(std::fixed, std::setprecision(1), *progress.mean_return) : "-", "  ",
           abbreviated(rate), " steps/s  ",
           progress.finished() ? "took " + duration(progress.seconds)
                               : duration((total - steps) / rate) + " left");
  std::cerr << (is_terminal_ ? '\r' + line + "\x1b[K" : line + '\n');
  is_open_ = is_terminal_;
}

void ProgressLine::end_line() {
  if (is_open_) std::cerr << '\n';
  is_open_ = false;
}

}  // namespace pullback
