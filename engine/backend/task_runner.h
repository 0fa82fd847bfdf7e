#pragma once

#include <pullback/engine/backend/backend.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/engine/threads/first_failure.h>
#include <pullback/engine/threads/helpers.h>

namespace pullback {

/// Runs a plan's tasks on threads. Each takes the earliest task that is ready in its own lane, or failing
/// that in another's.
class TaskRunner final : SharedWork {
 public:
  /// `launch` makes one launch, and returns false if that fails.
  TaskRunner(TaskGraph tasks, std::function<bool(size_t)> launch);

  /// As `Executable::run`. Every launch before the first that fails is made.
  std::optional<size_t> run(ThreadPool& pool);

 private:
  using Word = std::atomic<uint64_t>;
  static constexpr size_t kMargin = kApart / sizeof(Word);

  struct Lane {
    std::vector<int> tasks;
    std::span<Word> ready;   ///< A bit for each of those
    std::vector<Word> room;  ///< For the bits, with a margin on each side
  };
  struct alignas(kApart) Turn {
    int place = 0;  ///< In its lane
    int predecessors = 0;
    std::atomic<int> finished = 0;  ///< How many of those have, in this run
  };

  void work(int lane) override;
  bool is_done() const override { return unfinished_ends_ == 0; }

  void offer(int task);
  std::optional<int> claim(int lane);
  std::optional<int> steal(int thief, bool at_once);
  void perform(const PlanTask& task);
  void finish(const PlanTask& task, int lane);

  TaskGraph tasks_;
  std::function<bool(size_t)> launch_;
  std::vector<Lane> lanes_;
  std::vector<Turn> turns_;
  std::vector<int> beginnings_;  ///< The tasks that wait for none
  int ends_ = 0;                 ///< How many there are that none waits for
  const detail::Helpers::Lease* lease_ = nullptr;
  FirstFailure failure_;
  alignas(kApart) std::atomic<int> unfinished_ends_ = 0;
};

}  // namespace pullback
