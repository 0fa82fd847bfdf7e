#pragma once

#include <mutex>

#include <pullback/algos/maml/worker.h>
#include <pullback/algos/parts/team.h>
#include <pullback/engine/ops.h>

namespace pullback {

namespace detail {

/// Shares jobs among a team. A job borrows a worker, which holds what threads cannot share: environments and
/// plans. There are never more workers than threads, so memory does not grow with the number of jobs.
class Crew {
 public:
  explicit Crew(std::function<std::unique_ptr<TaskWorker>()> hire) : hire_(std::move(hire)) {}

  /// The mean of the results of jobs 0 ... count - 1, whose bits do not depend on the team. A job's result
  /// must not depend on which worker it gets.
  Tensors mean(int64_t count, const Team& team,
               const std::function<Tensors(TaskWorker&, int64_t job)>& work) {
    const auto with_worker = [&](int64_t job) {
      std::unique_ptr<TaskWorker> worker = borrow();
      Tensors result = work(*worker, job);
      const std::scoped_lock lock(mutex_);
      idle_.push_back(std::move(worker));
      return result;
    };
    Tensors total;
    team.run(count, with_worker, [&](const Tensors& result) {
      total = result.map([&](const std::string& name, const Tensor& part) {
        return total.contains(name) ? total[name] + part : part;
      });
    });
    return total.map([&](const std::string&, const Tensor& sum) { return sum / count; });
  }

 private:
  std::unique_ptr<TaskWorker> borrow() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return hire_();
    std::unique_ptr<TaskWorker> worker = std::move(idle_.back());
    idle_.pop_back();
    return worker;
  }

  std::function<std::unique_ptr<TaskWorker>()> hire_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<TaskWorker>> idle_;
};

}  // namespace detail

using detail::Crew;

}  // namespace pullback
