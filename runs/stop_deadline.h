#pragma once

#include <atomic>

#include <pullback/engine/support/interrupt.h>
#include <pullback/engine/support/stopwatch.h>

namespace pullback {

/// Once `stop` becomes true, gives work a moment to end where it can be saved, and then interrupts it. If it
/// is true from the start, nobody is waiting: that asks for one whole iteration.
class StopDeadline final : public Interrupter {
 public:
  /// After the first, an iteration is paused. After the second, whatever is still running is given up.
  static constexpr double kSecondsToFinish = 0.2, kSecondsToPause = 0.6;

  explicit StopDeadline(const std::atomic<bool>* stop) : stop_(stop), is_endless_(is_told_to_stop()) {}

  void become_endless() { is_endless_ = true; }
  bool is_told_to_stop() const { return stop_ != nullptr && *stop_; }
  bool is_waiting() const { return is_told_to_stop() && !is_endless_; }
  double seconds_waited() {
    if (!is_waiting()) return 0;
    const double now = clock_.seconds();
    double first = -1;
    return noticed_.compare_exchange_strong(first, now) ? 0 : now - first;
  }

  void poll() override {
    if (seconds_waited() <= kSecondsToPause) return;
    has_interrupted_ = true;
    throw Interrupted();
  }
  /// That exception may have been turned into another on its way, as by Python.
  bool has_interrupted() const { return has_interrupted_; }

 private:
  const std::atomic<bool>* stop_;
  bool is_endless_;
  Stopwatch clock_;
  std::atomic<double> noticed_ = -1;
  std::atomic<bool> has_interrupted_ = false;
};

}  // namespace pullback
