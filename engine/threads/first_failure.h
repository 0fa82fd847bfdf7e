#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

namespace pullback {

/// Of numbered jobs that run on several threads, the failure that running them in order would have met.
class FirstFailure {
 public:
  void note(size_t job, std::exception_ptr exception = nullptr) {
    const std::scoped_lock lock(mutex_);
    if (precedes(job)) return;
    job_ = job;
    exception_ = std::move(exception);
  }
  bool precedes(size_t job) const { return job_ < job; }

  /// Once no job is running, forgets the failure. Throws its exception if it has one, or else returns its
  /// job.
  std::optional<size_t> take() {
    if (job_ == kNone) return std::nullopt;
    const size_t job = job_.exchange(kNone);
    if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
    return job;
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  std::atomic<size_t> job_ = kNone;
  std::exception_ptr exception_;
  std::mutex mutex_;
};

}  // namespace pullback
