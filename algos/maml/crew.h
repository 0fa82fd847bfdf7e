#pragma once

#include <mutex>

#include <pullback/algos/maml/worker.h>
#include <pullback/algos/parts/team.h>
#include <pullback/engine/ops.h>

namespace pullback {

namespace detail {

/// Shares jobs among a team. A job borrows a worker, which holds what threads cannot share: environments and
/// plans. There are never more workers than threads, whether they train, adapt or report.
class Crew {
 public:
  explicit Crew(std::function<std::unique_ptr<TaskWorker>(int64_t episodes)> hire) : hire_(std::move(hire)) {}

  /// One that plays so many episodes at once. It comes back when the handle goes, unless its job threw.
  std::shared_ptr<TaskWorker> borrow(int64_t episodes) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(idle_, [&](const auto& worker) { return worker->episodes() != episodes; });
    if (idle_.empty()) idle_.push_back(hire_(episodes));
    TaskWorker* const borrowed = idle_.back().release();
    idle_.pop_back();
    return {borrowed, [this, exceptions = std::uncaught_exceptions()](TaskWorker* returned) {
              std::unique_ptr<TaskWorker> worker(returned);
              const std::scoped_lock returning(mutex_);
              if (std::uncaught_exceptions() == exceptions) idle_.push_back(std::move(worker));
            }};
  }

  /// Closes the environments of those that are idle.
  void dismiss() {
    const std::scoped_lock lock(mutex_);
    idle_.clear();
  }

  /// The mean of the results of jobs 0 ... count - 1, whose bits do not depend on the team. A job's result
  /// must not depend on which worker it gets.
  Tensors mean(int64_t count, int64_t episodes, const Team& team,
               const std::function<Tensors(TaskWorker&, int64_t job)>& work) {
    const auto with_worker = [&](int64_t job) { return work(*borrow(episodes), job); };
    Tensors total;
    team.run(count, with_worker, [&](const Tensors& result) {
      total = result.map([&](const std::string& name, const Tensor& part) {
        return total.contains(name) ? total[name] + part : part;
      });
    });
    return total.map([&](const std::string&, const Tensor& sum) { return sum / count; });
  }

 private:
  std::function<std::unique_ptr<TaskWorker>(int64_t)> hire_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<TaskWorker>> idle_;
};

}  // namespace detail

using detail::Crew;

}  // namespace pullback
