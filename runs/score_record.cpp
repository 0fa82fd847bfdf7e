#include <algorithm>

#include <pullback/algos/support/packing.h>
#include <pullback/runs/score_record.h>

namespace pullback {

void ScoreRecord::add(double score) {
  constexpr size_t kMostRecent = 32;
  lowest_ = std::min(lowest_, score);
  highest_ = std::max(highest_, score);
  if (recent_.size() >= kMostRecent) recent_.erase(recent_.begin());
  recent_.push_back(score);
}

// Second differences ignore a steady rise, and their median a collapse.
double ScoreRecord::noise() const {
  constexpr double kMedianPerDeviation = 1.65;  // Of the size of such a difference, for normal noise
  std::vector<double> bends;
  for (size_t i = 2; i < recent_.size(); ++i)
    bends.push_back(std::abs(recent_[i] - 2 * recent_[i - 1] + recent_[i - 2]));
  if (bends.empty()) return HUGE_VAL;
  std::ranges::sort(bends);
  return bends[bends.size() / 2] / kMedianPerDeviation;
}

bool ScoreRecord::is_good(double score, double share) const {
  // Luck lifts the highest by up to three deviations. However noisy they are, most of the gain must remain.
  constexpr double kDeviations = 5, kShareOfRange = 0.125;
  const double margin = std::min(kDeviations * noise(), kShareOfRange * (highest_ - lowest_));
  return is_empty() || score >= highest_ - margin / std::sqrt(share);
}

void ScoreRecord::pack(Packer& packer) {
  packer("lowest", lowest_);
  packer("highest", highest_);
  packer("recent", recent_);
}

}  // namespace pullback
