#include <algorithm>
#include <fstream>
#include <iomanip>

#include <sys/resource.h>
#include <unistd.h>

#include <pullback/kernels/error.h>
#include <pullback/runs/recipes/memory_limit.h>

namespace pullback {
namespace {

/// The machine's memory, or a container's or this process's share of it.
double memory_limit() {
  double limit = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double share = 0; std::ifstream(file) >> share) limit = std::min(limit, share);
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit share{}; getrlimit(resource, &share) == 0)
      limit = std::min(limit, static_cast<double>(share.rlim_cur));
  }
  return limit;
}

}  // namespace

void require_memory(double bytes, int64_t runs, const char* remedy) {
  const double limit = memory_limit();
  if (bytes * static_cast<double>(runs) <= limit) return;
  fail<InputError>(std::fixed, std::setprecision(1), "these settings need about ", bytes / 1e9,
                   " GB of memory", runs > 1 ? text(" for each of ", runs, " runs at once") : "",
                   ", and there is ", limit / 1e9, " GB; choose ", runs > 1 ? "fewer threads, " : "", remedy);
}

}  // namespace pullback
