#include <algorithm>
#include <atomic>
#include <fstream>
#include <iomanip>

#include <sys/resource.h>
#include <unistd.h>

#include <pullback/engine/support/memory_limit.h>
#include <pullback/kernels/error.h>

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

std::atomic<int64_t> bytes_in_use = 0;

}  // namespace

void require_memory(double bytes, const char* remedy) {
  const double limit = memory_limit(), needed = bytes + static_cast<double>(bytes_in_use);
  if (needed <= limit) return;
  fail<InputError>(std::fixed, std::setprecision(1), "this needs at least ", needed / 1e9,
                   " GB of memory, and there is ", limit / 1e9, " GB; choose ", remedy);
}

void count_memory(int64_t bytes) {
  constexpr int64_t kLarge = 1 << 20, kWorthAsking = 1 << 26;  // No process has less than the second.
  if (std::abs(bytes) < kLarge) return;
  if (bytes > 0 && bytes_in_use + bytes > kWorthAsking) require_memory(static_cast<double>(bytes));
  bytes_in_use += bytes;
}

}  // namespace pullback
