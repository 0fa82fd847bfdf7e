#pragma once

#include <map>

#include <pullback/bench/harness/target.h>

namespace pullback::bench {

/// The best that bare loops do on a target. Each is measured when it is first needed.
class Peaks {
 public:
  explicit Peaks(const Target& target) : target_(target) {}

  /// The least time that the work could take: that of its arithmetic, or of its bytes, whichever is longer.
  double seconds_for(const Work& work);

 private:
  double flop_rate();
  /// It depends on which cache holds so many bytes.
  double byte_rate(double bytes);

  const Target& target_;
  double flop_rate_ = 0;
  std::map<int64_t, double> byte_rates_;
};

/// The same loops as rows, which are the roofs of a roofline.
void add_peak_rows(Target& target);

}  // namespace pullback::bench
