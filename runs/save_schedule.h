#pragma once

#include <pullback/algos/learner.h>
#include <pullback/engine/support/stopwatch.h>

namespace pullback {

/// Says when a run should stop to save. However large its state, that takes a small share of its time.
class SaveSchedule {
 public:
  /// The learner must outlive this.
  SaveSchedule(const Learner& learner, double checkpoint_seconds)
      : learner_(learner), checkpoint_seconds_(checkpoint_seconds) {}

  /// `is_fragile` says that the work to come could be interrupted where it cannot be saved.
  bool is_due(bool is_fragile);
  void note_save(double seconds);

 private:
  const Learner& learner_;
  double checkpoint_seconds_, last_cost_ = 0, least_wait_ = 0;
  Stopwatch since_save_;
};

}  // namespace pullback
