#include <algorithm>

#include <pullback/algos/maml/tasks.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/kernels/error.h>

namespace pullback::detail {

TaskSplit::TaskSplit(Space space, double held_out_share)
    : space_(std::move(space)),
      first_held_out_(space_.choices -
                      std::min<int64_t>(std::lround(held_out_share * static_cast<double>(space_.choices)),
                                        space_.choices - 1)) {}

std::vector<Task> TaskSplit::training(int64_t count, uint64_t seed) const {
  return draw(count, Rng(stream_key(seed, "training tasks")), 0, first_held_out_);
}

std::vector<Task> TaskSplit::held_out(int64_t count, uint64_t seed) const {
  if (space_.is_discrete() && first_held_out_ == space_.choices) {
    fail<InputError>(
        "none of the ", space_.choices,
        " tasks was held out of training; raise held_out, or call adapt() on tasks of your choice");
  }
  return draw(count, Rng(stream_key(seed, "held-out tasks")), first_held_out_, space_.choices);
}

std::vector<Task> TaskSplit::draw(int64_t count, Rng rng, int64_t first, int64_t end) const {
  constexpr int64_t kMostTasks = 1 << 20;
  if (count < 1 || count > kMostTasks)
    fail<InputError>("there must be from 1 to ", kMostTasks, " tasks, not ", count);
  std::vector<Task> tasks(count, Task(space_.size()));
  if (!space_.is_discrete()) {
    for (Task& task : tasks) {
      for (int64_t i = 0; i < space_.size(); ++i)
        task[i] = static_cast<float>(rng.uniform(space_.low[i], space_.high[i]));
    }
    return tasks;
  }
  // Whole rounds of the list, and for the rest, one from each of as many stretches of it. Those start
  // anywhere if they are unequal, so that every task has the same chance.
  const int64_t size = end - first, rest = count % size;
  const int64_t start = rest > 0 && size % rest != 0 ? rng.integer(size) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const Share stretch = i < rest ? Share::of(size, i, rest) : Share{i, i + 1};
    tasks[i][0] = static_cast<float>(first + (start + stretch.first + rng.integer(stretch.size())) % size);
  }
  return tasks;
}

}  // namespace pullback::detail
