#pragma once

#include <pullback/algos/learner.h>

namespace pullback {

/// Watches for the signs that a learner is not learning: a gradient that stays exactly zero, a parameter that
/// nothing updates, and the learner's own `warnings`. It only reads, and ever more rarely while all is well.
class Guards {
 public:
  /// A sign must be seen at this many looks in a row, which are at least this many environment steps apart.
  static constexpr int kPatience = 3;
  static constexpr int64_t kShortestWait = 2000;

  /// The learner must outlive this.
  explicit Guards(const Learner& learner);

  /// Call it after updates, with the number of environment steps since the guards were made. It returns each
  /// warning once. The last call of a run should be a `final` one.
  std::vector<std::string> check(int64_t steps, bool final = false);

 private:
  struct Watched {
    Variable parameter;
    std::vector<double> initial;  ///< Empty once it has a gradient or has moved
    int zero_looks = 0, idle_looks = 0;
  };

  /// Returns whether anything is suspicious.
  bool look(std::vector<std::string>& warnings);

  const Learner& learner_;
  std::map<std::string, Watched> watched_;
  int64_t next_look_ = 0;
  std::vector<std::string> given_;
};

}  // namespace pullback
