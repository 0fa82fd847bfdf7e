#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace pullback {

/// Threads for coarse work, such as stepping environments. The library starts none but through one of these,
/// which its caller owns and uses from one thread at a time.
class ThreadPool {
 public:
  /// `threads` includes the caller's own. The others start when they are first needed.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `task` once for each of 0 ... count - 1, on any thread and in any order, and waits for all the
  /// calls. If some throw, this throws what the lowest of them did. Called from within a task, it runs them
  /// in turn.
  void for_each(std::int64_t count, const std::function<void(std::int64_t)>& task);

 private:
  void serve(std::uint32_t round);
  void take_tasks();

  int size_;
  std::vector<std::thread> workers_;
  std::atomic<std::uint32_t> round_ = 0, busy_workers_ = 0;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<bool> is_running_ = false;

  const std::function<void(std::int64_t)>* task_ = nullptr;  ///< Null tells the workers to end
  std::int64_t count_ = 0;

  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::int64_t failed_task_ = 0;
};

}  // namespace pullback
