#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include <pullback/engine/compile/timers.h>
#include <pullback/engine/error.h>
#include <pullback/engine/tensor.h>
#include <pullback/engine/thread_pool.h>

namespace pullback {
namespace {

/// Waking a thread takes longer than a policy's step, so a wait begins with a short spin.
void await_change(const std::atomic<std::uint32_t>& value, std::uint32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (value == old && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  value.wait(old);
}

}  // namespace

class ThreadPool::Workers {
 public:
  ~Workers();
  /// Uses at most `size` threads, the caller's included.
  void for_each(int size, std::int64_t count, const std::function<void(std::int64_t)>& task);

 private:
  void serve(std::uint32_t round);
  void take_tasks();

  std::vector<std::thread> threads_;
  std::atomic<std::uint32_t> round_ = 0, busy_workers_ = 0;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<bool> is_running_ = false;

  const std::function<void(std::int64_t)>* task_ = nullptr;  ///< Null tells the workers to end
  std::int64_t count_ = 0;
  // The caller's scopes, which hold for its tasks on every thread
  detail::PlanTimers* timers_ = nullptr;
  bool no_grad_ = false;

  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::int64_t failed_task_ = 0;
};

ThreadPool::Workers::~Workers() {
  task_ = nullptr;
  ++round_;
  round_.notify_all();
  for (std::thread& worker : threads_) worker.join();
}

void ThreadPool::Workers::for_each(int size, std::int64_t count,
                                   const std::function<void(std::int64_t)>& task) {
  if (is_running_) {
    for (std::int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  while (std::ssize(threads_) + 1 < std::min<std::int64_t>(size, count)) {
    try {
      threads_.emplace_back([this, round = round_.load()] { serve(round); });
    } catch (const std::system_error& error) {
      fail("cannot start thread ", threads_.size() + 2, " of ", size, " (", error.what(),
           "); use fewer threads");
    }
  }
  is_running_ = true;
  task_ = &task;
  count_ = count;
  timers_ = detail::PlanTimers::current();
  no_grad_ = NoGrad::active();
  next_ = 0;
  busy_workers_ = threads_.size();
  ++round_;
  round_.notify_all();
  take_tasks();
  for (std::uint32_t busy = busy_workers_; busy > 0; busy = busy_workers_) await_change(busy_workers_, busy);
  is_running_ = false;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::Workers::serve(std::uint32_t round) {
  for (await_change(round_, round); task_ != nullptr; await_change(round_, ++round)) {
    const detail::PlanTimers::Scope profiled(timers_);
    const NoGrad inherited(no_grad_);
    take_tasks();
    --busy_workers_;
    busy_workers_.notify_one();
  }
}

void ThreadPool::Workers::take_tasks() {
  for (std::int64_t index = next_++; index < count_; index = next_++) {
    try {
      (*task_)(index);
    } catch (...) {
      const std::scoped_lock lock(failure_mutex_);
      if (failure_ && failed_task_ < index) continue;
      failure_ = std::current_exception();
      failed_task_ = index;
    }
  }
}

ThreadPool::ThreadPool(int threads) : size_(threads), workers_(std::make_unique<Workers>()) {
  if (threads < 1) fail<InputError>("a thread pool needs at least 1 thread, not ", threads);
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::for_each(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  workers_->for_each(size_, count, task);
}

}  // namespace pullback
