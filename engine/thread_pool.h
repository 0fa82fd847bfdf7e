#pragma once

#include <cstdint>
#include <functional>
#include <memory>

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
  /// in turn. The caller's `NoGrad` holds in every task.
  void for_each(std::int64_t count, const std::function<void(std::int64_t)>& task);

 private:
  class Workers;  ///< Not here, because <thread> is slow to compile

  int size_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace pullback
