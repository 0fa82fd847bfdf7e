#pragma once

#include <iomanip>

#include <pullback/cli/common.h>
#include <pullback/runs/seeds.h>

// How `train` and `eval` show the scores of several seeds.
namespace pullback::cli {

inline nlohmann::json to_json(const SeedScores& scores) {
  nlohmann::json seeds;
  for (size_t i = 0; i < scores.runs.size(); ++i) {
    seeds.push_back({{"out", scores.runs[i].string()}, {"mean_return", scores.mean_returns[i]}});
    seeds.back().update(to_json(scores.details[i]));
  }
  const auto [mean, low, high] = scores.over_seeds;
  return {{"mean_return", mean},
          {"confidence_interval", {low, high}},
          {"episodes", scores.episodes},
          {"seeds", seeds}};
}

inline void print(const SeedScores& scores) {
  std::cout << std::fixed << std::setprecision(2);
  for (size_t i = 0; i < scores.runs.size(); ++i) {
    std::cout << std::left << std::setw(12) << scores.runs[i].filename().string() << std::right
              << std::setw(12) << scores.mean_returns[i] << '\n';
  }
  if (scores.runs.size() == 1) return;
  const auto [mean, low, high] = scores.over_seeds;
  std::cout << "Mean return " << mean << " over " << scores.runs.size() << " seeds (95% confidence interval "
            << low << " to " << high << ")\n";
}

}  // namespace pullback::cli
