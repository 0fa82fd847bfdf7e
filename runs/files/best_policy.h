#pragma once

#include <pullback/envs/envs.h>
#include <pullback/runs/files/checkpoint.h>

namespace pullback {

/// Keeps the policy with the highest score so far, and the weights behind it, in a file of their own.
///
/// The score to beat is read from that file, which may be ahead of the checkpoint after a kill. That does no
/// harm: the resumed run makes the same offers again.
class BestPolicy {
 public:
  BestPolicy(std::filesystem::path file, std::map<std::string, std::string> metadata);

  /// Whether there are enough of these episodes for their mean return to serve as a score.
  static bool can_score(const Episodes& episodes);

  /// Of equal scores, the latest wins. NaN is no score.
  void offer(double score, const Learner& learner, int64_t steps);
  /// Writes the file if the best has changed. Until there is a score, the latest policy counts as the best.
  void save(const Learner& learner, int64_t steps);

 private:
  void keep(const Learner& learner, int64_t steps);

  std::filesystem::path file_;
  std::map<std::string, std::string> metadata_;
  double score_ = std::nan("");
  std::optional<Checkpoint> unsaved_;
};

}  // namespace pullback
