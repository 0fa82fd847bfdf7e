#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace pullback {

namespace detail {
class Helpers;
}

/// Threads for compiled functions, environments and tasks. The library starts none but through one of these,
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
  /// in turn. The caller's `NoGrad` holds in every task. Threads that outnumber the tasks are divided among
  /// them, for their compiled functions, and so are those beyond `most_at_once`.
  void for_each(std::int64_t count, const std::function<void(std::int64_t)>& task,
                std::int64_t most_at_once = INT64_MAX);

  detail::Helpers& helpers();

 private:
  struct State;  ///< Not here, because <thread> is slow to compile

  int size_;
  std::unique_ptr<State> state_;
};

/// While one of these lives, the compiled functions that this thread calls share their work among a pool's
/// threads, if they are large enough to gain. No result changes by a bit.
class UseThreads {
 public:
  /// Null leaves things as they are.
  explicit UseThreads(ThreadPool* pool);
  UseThreads(const UseThreads&) = delete;
  UseThreads& operator=(const UseThreads&) = delete;
  ~UseThreads();

  /// This thread's pool, or null.
  static ThreadPool* current();

 private:
  ThreadPool* previous_;
};

}  // namespace pullback
