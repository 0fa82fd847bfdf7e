#pragma once

#include <cmath>

#include <pullback/engine/variable.h>

namespace pullback {

/// A setting that moves in a straight line as training goes from progress 0 to progress 1. A number is a
/// constant.
struct Schedule {
  Schedule(double constant) : start(constant), end(constant) {}
  Schedule(double first, double last) : start(first), end(last) {}

  bool is_constant() const { return start == end; }
  double at(double progress) const { return std::lerp(start, end, progress); }

  double start, end;
};

/// `linear(3e-4, 0)` is a rate that falls to 0 as training ends.
inline Schedule linear(double start, double end) { return {start, end}; }

/// A schedule's present value, kept in a variable so that compiled functions follow it.
class ScheduledValue {
 public:
  ScheduledValue(Schedule schedule, const std::string& name, Device device);

  /// Call it outside compiled functions, with a number from 0 to 1.
  void set_progress(double progress);
  /// Throws if the schedule moves and nobody has said how far training has come.
  Tensor read(DType dtype) const;

 private:
  Schedule schedule_;
  Variable value_;
  bool is_current_;
};

}  // namespace pullback
