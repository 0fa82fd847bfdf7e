#pragma once

#include <iomanip>

#include <pullback/cli/commands.h>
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

/// Those of each setting, by name. A folder of seeds alone has one, with no name.
using SweepScores = std::vector<std::pair<std::string, SeedScores>>;

inline SweepScores evaluate_sweep(const std::filesystem::path& folder, int64_t episodes, uint64_t seed,
                                  ThreadPool& threads, const Host& host, const Ranks& ranks = {}) {
  SweepScores all;
  for (const std::filesystem::path& setting : setting_folders(folder))
    all.emplace_back(setting.filename().string(),
                     evaluate_seeds(setting, episodes, seed, threads, ranks, host.outside));
  if (all.empty()) all.emplace_back("", evaluate_seeds(folder, episodes, seed, threads, ranks, host.outside));
  return all;
}

inline nlohmann::json to_json(const SweepScores& all) {
  if (all[0].first.empty()) return to_json(all[0].second);
  nlohmann::json settings;
  for (const auto& [name, scores] : all) settings[name] = to_json(scores);
  return {{"settings", settings}};
}

inline void print(const SweepScores& all) {
  for (const auto& [name, scores] : all) {
    if (!name.empty()) std::cout << '\n' << name << '\n';
    print(scores);
  }
}

}  // namespace pullback::cli
