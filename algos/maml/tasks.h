#pragma once

#include <pullback/envs/environment.h>

namespace pullback::detail {

/// Draws tasks uniformly, and keeps those for training apart from those for testing. A box has a random
/// stream for each purpose. A choice of tasks holds out its last ones, repeats none before it has drawn
/// all, and is stratified: a list that is sorted by kind gives each kind its share of every draw.
class TaskSplit {
 public:
  TaskSplit(Space space, double held_out_share);

  std::vector<Task> training(int64_t count, uint64_t seed) const;
  std::vector<Task> held_out(int64_t count, uint64_t seed) const;

 private:
  std::vector<Task> draw(int64_t count, Rng rng, int64_t first, int64_t end) const;

  Space space_;
  int64_t first_held_out_;
};

}  // namespace pullback::detail
