#include <algorithm>
#include <bit>

#include <pullback/engine/backend/task_runner.h>
#include <pullback/engine/support/stopwatch.h>

namespace pullback {

TaskRunner::TaskRunner(TaskGraph tasks, std::function<bool(size_t)> launch)
    : tasks_(std::move(tasks)), launch_(std::move(launch)), lanes_(lanes_of(tasks_)), turns_(tasks_.size()) {
  for (int index = 0; index < std::ssize(tasks_); ++index) {
    const PlanTask& task = tasks_[index];
    turns_[index].place = static_cast<int>(lanes_[task.lane].tasks.size());
    lanes_[task.lane].tasks.push_back(index);
    for (const int successor : task.successors) ++turns_[successor].predecessors;
    if (turns_[index].predecessors == 0) beginnings_.push_back(index);
    if (task.successors.empty()) ++ends_;
  }
  for (Lane& lane : lanes_) {
    lane.room = std::vector<Word>((lane.tasks.size() + 63) / 64 + 2 * kMargin);
    lane.ready = std::span(lane.room).subspan(kMargin, lane.room.size() - 2 * kMargin);
  }
}

std::optional<size_t> TaskRunner::run(ThreadPool& pool) {
  const detail::Helpers::Lease lease(&pool.helpers());
  lease_ = &lease;
  unfinished_ends_ = ends_;
  for (const int task : beginnings_) offer(task);
  lease.share(*this, std::min(pool.size(), static_cast<int>(lanes_.size())));
  return failure_.take();
}

void TaskRunner::work(int lane) {
  for (bool is_thief = false;;) {
    std::optional<int> task = claim(lane);
    if (!task) task = steal(lane, is_thief);
    if (!task) return;
    is_thief = tasks_[*task].lane != lane;
    perform(tasks_[*task]);
    finish(tasks_[*task], lane);
  }
}

void TaskRunner::offer(int task) {
  const int place = turns_[task].place;
  lanes_[tasks_[task].lane].ready[place / 64] |= uint64_t{1} << place % 64;
}

std::optional<int> TaskRunner::claim(int lane) {
  const std::span<Word> ready = lanes_[lane].ready;
  for (size_t word = 0; word < ready.size(); ++word) {
    for (uint64_t bits = ready[word]; bits != 0;) {
      if (ready[word].compare_exchange_weak(bits, bits & (bits - 1)))
        return lanes_[lane].tasks[64 * word + std::countr_zero(bits)];
    }
  }
  return std::nullopt;
}

std::optional<int> TaskRunner::steal(int thief, bool at_once) {
  constexpr double kPatienceSeconds = 2e-6;
  const auto has_any = [](const Lane& lane) {
    return std::ranges::any_of(lane.ready, [](const Word& word) { return word != 0; });
  };
  if (std::ranges::none_of(lanes_, has_any)) return std::nullopt;
  // The data is in the owner's cache, and an owner who is idle will come in a moment.
  for (const Stopwatch waiting; !at_once && waiting.seconds() < kPatienceSeconds && !has_any(lanes_[thief]);)
    relax();
  for (size_t i = 0; i < lanes_.size(); ++i) {
    if (const auto task = claim(static_cast<int>((thief + i) % lanes_.size()))) return task;
  }
  return std::nullopt;
}

void TaskRunner::perform(const PlanTask& task) {
  for (const size_t launch : task.launches) {
    if (failure_.precedes(launch)) return;
    try {
      if (!launch_(launch)) failure_.note(launch);
    } catch (...) {
      failure_.note(launch, std::current_exception());
    }
  }
}

void TaskRunner::finish(const PlanTask& task, int lane) {
  int freed = 0;
  bool is_news = task.successors.empty() && --unfinished_ends_ == 0;
  for (const int successor : task.successors) {
    Turn& turn = turns_[successor];
    if (turn.predecessors > 1 && ++turn.finished < turn.predecessors) continue;
    turn.finished.store(0, std::memory_order_relaxed);
    offer(successor);
    // This thread goes on to one task of its own lane, and nobody else need hear of that.
    is_news = is_news || ++freed > 1 || tasks_[successor].lane != lane;
  }
  if (is_news) lease_->announce();
}

}  // namespace pullback
