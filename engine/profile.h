#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

namespace pullback {

/// A plan's launches of one kernel at one shape. The figures are their totals in one run.
struct StepProfile {
  std::string kernel;
  int64_t launches = 0;
  double seconds = 0;  ///< A median, so that an interruption does not count against the step that it hit
  double flops = 0, bytes = 0;
};

/// All the plans of one name and the same steps, on whichever threads.
struct PlanProfile {
  std::string name;  ///< From `CompileOptions`
  int64_t runs = 0;
  double seconds = 0, compile_seconds = 0;
  std::vector<StepProfile> steps{};  ///< The slowest first
  int threads = 1;                   ///< How many it is shared among
  /// Of one run: all its steps in turn, those that no other can run beside, and the longest chain of steps
  /// that wait for each other. No number of threads makes it quicker than that chain.
  double work_seconds = 0, serial_seconds = 0, critical_seconds = 0;
};

/// Where the time of compiled functions went.
struct Profile {
  std::vector<PlanProfile> plans;  ///< The slowest first
};

/// Runs `work`, and times each plan that is traced meanwhile, by this thread or in its `ThreadPool` tasks. It
/// changes no result. On a GPU those plans wait for every run, even afterwards, so the program is slower.
Profile profile(const std::function<void()>& work);

/// A table of the plans and their steps, in which those under 1% of the time are added together.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace pullback
