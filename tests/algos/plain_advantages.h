#pragma once

#include <pullback/tests/nn/plain_mlp.h>

namespace pullback::test {

/// Each member is [steps, environments], flattened.
struct PlainRollout {
  size_t environments;
  Numbers rewards, values, next_values, terminated, truncated;

  /// By the definition: a weighted sum of later one-step errors, up to the end of the episode.
  Numbers advantages(double gamma, double lambda) const {
    Numbers sums(rewards.size());
    for (size_t row = 0; row < sums.size(); ++row) {
      double weight = 1;
      for (size_t later = row; later < sums.size(); later += environments) {
        const double future = terminated[later] != 0 ? 0 : next_values[later];
        sums[row] += weight * (rewards[later] + gamma * future - values[later]);
        if (terminated[later] != 0 || truncated[later] != 0) break;
        weight *= gamma * lambda;
      }
    }
    return sums;
  }
};

inline double plain_mean(const Numbers& numbers) {
  double total = 0;
  for (const double number : numbers) total += number;
  return total / static_cast<double>(numbers.size());
}

inline double plain_variance(Numbers numbers) {
  const double centre = plain_mean(numbers);
  for (double& number : numbers) number = (number - centre) * (number - centre);
  return plain_mean(numbers);
}

}  // namespace pullback::test
