#pragma once

#include <cmath>
#include <vector>

namespace pullback {

namespace detail {
class Packer;
}

/// A run's scores so far, which tell a real fall from noise. The highest of many noisy scores is mostly luck,
/// and the policy that earned it is usually worse than a later one that scored a little less.
class ScoreRecord {
 public:
  bool is_empty() const { return recent_.empty(); }
  void add(double score);

  /// Whether this is close enough to the highest. A score from a share of the usual episodes gets more room.
  bool is_good(double score, double share = 1) const;
  /// Whether the latest score was, if there is one.
  bool is_doing_well() const { return is_empty() || is_good(recent_.back()); }

  void pack(detail::Packer& packer);

 private:
  double noise() const;

  double lowest_ = HUGE_VAL, highest_ = -HUGE_VAL;
  std::vector<double> recent_;
};

}  // namespace pullback
