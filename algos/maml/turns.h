#pragma once

#include <atomic>
#include <vector>

namespace pullback {

/// Deals tasks to lanes in rotation, and keeps their order within each. An environment with a hidden state,
/// such as a global random stream, then has the same history in every run. Tasks must be begun in order.
class Turns {
 public:
  /// For the tasks from `first` to just before `end`.
  Turns(int64_t first, int64_t end, int64_t lanes) : first_(first), lanes_(lanes), is_done_(end - first) {}

  /// Waits for the task's lane, and holds it.
  class Turn {
   public:
    Turn(Turns& turns, int64_t task)
        : lane((task - turns.first_) % turns.lanes_), is_done_(turns.is_done_[task - turns.first_]) {
      if (const int64_t before = task - turns.first_ - turns.lanes_; before >= 0)
        turns.is_done_[before].wait(false);
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      is_done_ = true;
      is_done_.notify_one();
    }

    const size_t lane;

   private:
    std::atomic<bool>& is_done_;
  };

 private:
  int64_t first_, lanes_;
  std::vector<std::atomic<bool>> is_done_;
};

}  // namespace pullback
