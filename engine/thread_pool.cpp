#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include <pullback/engine/compile/timers.h>
#include <pullback/engine/os/os.h>
#include <pullback/engine/support/interrupt.h>
#include <pullback/engine/tensor.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/engine/threads/first_failure.h>
#include <pullback/engine/threads/helpers.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

thread_local ThreadPool* pool_in_use = nullptr;

/// Numbered tasks, which each thread takes one at a time.
class EachTask final : public SharedWork {
 public:
  /// `teams` has a pool for each lane's compiled functions. Without it, they use the caller's.
  EachTask(int64_t count, const std::function<void(int64_t)>& task, std::deque<ThreadPool>* teams)
      : count_(count), task_(task), teams_(teams) {}

  void work(int lane) override {
    const detail::PlanTimers::Scope profiled(timers_);
    const Interrupter::Scope interruptible(interrupter_);
    const NoGrad inherited(no_grad_);
    const UseThreads team(teams_ == nullptr ? nullptr : &(*teams_)[lane]);
    for (int64_t index = next_++; index < count_; index = next_++) {
      try {
        task_(index);
      } catch (...) {
        failure.note(index, std::current_exception());
        if (is_interrupted()) return;
      }
    }
  }
  /// A helper may still be at its last task, but `share` waits for that.
  bool is_done() const override { return true; }

  FirstFailure failure;

 private:
  int64_t count_;
  const std::function<void(int64_t)>& task_;
  std::deque<ThreadPool>* teams_;
  std::atomic<int64_t> next_ = 0;
  // The caller's scopes, which hold for its tasks on every thread
  detail::PlanTimers* timers_ = detail::PlanTimers::current();
  Interrupter* interrupter_ = Interrupter::current();
  bool no_grad_ = NoGrad::active();
};

}  // namespace

struct ThreadPool::State {
  detail::Helpers helpers;
  std::map<int, std::deque<ThreadPool>> teams;  ///< Each way that its threads have been divided, by team size
  int64_t process = os::process_id();
};

ThreadPool::ThreadPool(int threads) : size_(threads), state_(std::make_unique<State>()) {
  if (threads < 1) fail<InputError>("a thread pool needs at least 1 thread, not ", threads);
}

ThreadPool::~ThreadPool() {
  if (state_->process != os::process_id()) std::ignore = state_.release();
}

detail::Helpers& ThreadPool::helpers() {
  // A forked process has the records of the threads, but not the threads, so those can never be joined.
  if (state_->process != os::process_id())
    std::ignore = std::exchange(state_, std::make_unique<State>()).release();
  return state_->helpers;
}

void ThreadPool::for_each(int64_t count, const std::function<void(int64_t)>& task, int64_t most_at_once) {
  const auto lanes = static_cast<int>(std::min<int64_t>({size_, count, most_at_once}));
  const detail::Helpers::Lease lease(lanes > 1 ? &helpers() : nullptr);
  std::deque<ThreadPool>* teams = lease ? &state_->teams[size_ / lanes] : nullptr;
  while (lease && std::ssize(*teams) < lanes) teams->emplace_back(size_ / lanes);
  const UseThreads undivided(lanes == 1 && size_ > 1 ? this : nullptr);
  EachTask each(count, task, teams);
  lease.share(each, lanes);
  each.failure.take();
}

UseThreads::UseThreads(ThreadPool* pool) : previous_(pool_in_use) {
  if (pool != nullptr) pool_in_use = pool;
}

UseThreads::~UseThreads() { pool_in_use = previous_; }

ThreadPool* UseThreads::current() { return pool_in_use; }

}  // namespace pullback
