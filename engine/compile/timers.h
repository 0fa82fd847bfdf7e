#pragma once

#include <mutex>
#include <utility>

#include <pullback/engine/backend/backend.h>
#include <pullback/engine/profile.h>

namespace pullback::detail {

/// What `profile` has measured.
class PlanTimers {
 public:
  /// While one of these lives, the thread's new plans are timed by `timers`, or by none if that is null.
  class Scope {
   public:
    explicit Scope(PlanTimers* timers) : previous_(std::exchange(current_, timers)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { current_ = previous_; }

   private:
    PlanTimers* previous_;
  };

  static PlanTimers* current() { return current_; }

  /// Returns an executable that does what `plain` does, and times it.
  std::unique_ptr<Executable> attach(std::unique_ptr<Executable> plain, Device device,
                                     const std::string& name, const std::vector<Launch>& launches,
                                     const TaskGraph& tasks, double compile_seconds);
  std::vector<PlanProfile> profiles() const;

 private:
  struct Record;
  class Timed;

  static inline thread_local PlanTimers* current_ = nullptr;

  std::mutex mutex_;
  std::vector<std::shared_ptr<Record>> records_;
};

}  // namespace pullback::detail
