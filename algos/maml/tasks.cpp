#include <algorithm>
#include <numeric>

#include <pullback/algos/maml/tasks.h>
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
  std::vector<int64_t> deck(end - first);
  std::iota(deck.begin(), deck.end(), first);
  for (int64_t drawn = 0; drawn < count; ++drawn) {
    const int64_t top = drawn % std::ssize(deck);
    std::swap(deck[top], deck[top + rng.integer(std::ssize(deck) - top)]);
    tasks[drawn][0] = static_cast<float>(deck[top]);
  }
  return tasks;
}

}  // namespace pullback::detail
