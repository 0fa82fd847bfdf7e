#include <chrono>
#include <utility>

#include <pullback/engine/error.h>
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

ThreadPool::ThreadPool(int threads) : size_(threads) {
  if (threads < 1) fail<InputError>("a thread pool needs at least 1 thread, not ", threads);
}

ThreadPool::~ThreadPool() {
  task_ = nullptr;
  ++round_;
  round_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::for_each(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  if (is_running_) {
    for (std::int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  while (std::ssize(workers_) + 1 < std::min<std::int64_t>(size_, count)) {
    workers_.emplace_back([this, round = round_.load()] { serve(round); });
  }
  is_running_ = true;
  task_ = &task;
  count_ = count;
  next_ = 0;
  busy_workers_ = workers_.size();
  ++round_;
  round_.notify_all();
  take_tasks();
  for (std::uint32_t busy = busy_workers_; busy > 0; busy = busy_workers_) await_change(busy_workers_, busy);
  is_running_ = false;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::serve(std::uint32_t round) {
  for (await_change(round_, round); task_ != nullptr; await_change(round_, ++round)) {
    take_tasks();
    --busy_workers_;
    busy_workers_.notify_one();
  }
}

void ThreadPool::take_tasks() {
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

}  // namespace pullback
