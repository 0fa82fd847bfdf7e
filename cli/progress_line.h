#pragma once

#include <pullback/runs/train.h>

namespace pullback {

/// Shows a run's progress on standard error: one line that is redrawn on a terminal, or a line now and then
/// in a log.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { end_line(); }

  void operator()(const Progress& progress);
  void finish(const Progress& progress);

 private:
  void draw(const Progress& progress);
  void end_line();

  bool is_terminal_, is_open_ = false;
  double drawn_at_ = 0;
  size_t warnings_shown_ = 0;
};

}  // namespace pullback
