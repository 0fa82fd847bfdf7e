#include <algorithm>
#include <fstream>
#include <string>

#include <pullback/engine/support/cpu_quota.h>

namespace pullback {
namespace {

/// Where there is no limit, version 2 says "max" and version 1 says -1.
std::optional<double> quota_of(const std::filesystem::path& group) {
  double allowed = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> allowed >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> allowed;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return allowed > 0 && period > 0 ? std::optional(allowed / period) : std::nullopt;
}

}  // namespace

std::optional<double> cpu_quota(const std::filesystem::path& root) {
  std::optional<double> least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, path;
       getline(groups, number, ':') && getline(groups, controllers, ':') && getline(groups, path);) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    // Every ancestor's limit holds too. A container may see its own group as the top one.
    std::filesystem::path group = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    for (const std::filesystem::path& name : std::filesystem::path(path)) {
      group /= name.relative_path();
      if (const auto quota = quota_of(group)) least = std::min(*quota, least.value_or(*quota));
    }
  }
  return least;
}

}  // namespace pullback
