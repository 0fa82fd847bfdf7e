#pragma once

#include <pullback/nn/normalizer.h>

// Everything here is [steps, environments], with time along the first axis.
namespace pullback {

/// Flags for the steps that really ended an episode, and for those that cut one short.
struct Endings {
  Tensor terminated, truncated;
};

/// The returns are the advantages plus the values, and are the critic's targets.
struct Advantages {
  Tensor advantages, returns;
};

/// Generalised advantage estimation (Schulman et al., 2016). `next_values` are those of the observations that
/// the steps led to. A termination makes that value 0; a truncation keeps it; both stop the sum over time.
Advantages generalized_advantages(const Tensor& rewards, const Tensor& values, const Tensor& next_values,
                                  const Endings& endings, double gamma, double lambda);

/// Shifts and scales all the elements to mean 0 and population variance 1. One element alone becomes 0.
Tensor standardize(const Tensor& x);

/// Keeps rewards within ±`limit`, unless that is 0.
Tensor clip_rewards(const Tensor& rewards, double limit);

/// Divides rewards by the running deviation of the discounted return. It never shifts them, because that
/// would change which policy is best.
class RewardScaler {
 public:
  RewardScaler(int64_t environments, double gamma, Device device = {});

  /// Takes in the next stretch of rewards, and returns it scaled, but never so far that the mean return
  /// passes 10.
  Tensor scale(const Tensor& rewards, const Endings& endings);
  /// What the latest rewards were multiplied by.
  Tensor factor() const;

  /// Those of the discounted returns so far.
  const Variables& statistics() const { return returns_.state(); }
  /// The discounted return so far of each episode in progress.
  const Variable& carry() const { return carry_; }

 private:
  double gamma_;
  Normalizer returns_;
  Variable carry_;
};

}  // namespace pullback
