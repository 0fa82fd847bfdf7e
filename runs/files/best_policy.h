#pragma once

#include <pullback/envs/envs.h>
#include <pullback/runs/files/checkpoint.h>

namespace pullback {

/// Keeps a policy, and the weights behind it, in a file of their own. After a kill that may be ahead of the
/// checkpoint, which does no harm: the resumed run chooses the same ones again.
class BestPolicy {
 public:
  BestPolicy(std::filesystem::path file, std::map<std::string, std::string> metadata);

  /// How much of a score these episodes make. At 1, their mean return is one.
  static double share_of_score(const Episodes& episodes);

  /// That of the policy which it holds, or NaN.
  double score() const { return score_; }
  void keep(const Learner& learner, int64_t steps, double score);
  /// Writes the file if it has changed. Until there is a score, the latest policy counts as the best.
  void save(const Learner& learner, int64_t steps);

 private:
  std::filesystem::path file_;
  std::map<std::string, std::string> metadata_;
  double score_ = std::nan("");
  std::optional<Checkpoint> unsaved_;
};

}  // namespace pullback
