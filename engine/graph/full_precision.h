#pragma once

#include <utility>

namespace pullback {

/// While one of these lives, the thread's new products do not round their operands, whatever they ask for.
class FullPrecision {
 public:
  FullPrecision() : previous_(std::exchange(active_, true)) {}
  FullPrecision(const FullPrecision&) = delete;
  FullPrecision& operator=(const FullPrecision&) = delete;
  ~FullPrecision() { active_ = previous_; }

  static bool active() { return active_; }

 private:
  static inline thread_local bool active_ = false;
  bool previous_;
};

}  // namespace pullback
