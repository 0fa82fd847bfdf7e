#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

namespace pullback {

namespace detail {
class PlanTimers;
}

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
};

/// Times each function that is compiled while it lives, by its thread or in that thread's `ThreadPool` tasks.
/// It changes no result. On a GPU it waits for every run, so the program as a whole is slower.
class Profiler {
 public:
  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// The slowest first. None may be running meanwhile.
  std::vector<PlanProfile> plans() const;

 private:
  std::unique_ptr<detail::PlanTimers> timers_;
};

/// A table of the plans and their steps, in which those under 1% of the time are added together.
std::ostream& operator<<(std::ostream& out, const std::vector<PlanProfile>& plans);

}  // namespace pullback
