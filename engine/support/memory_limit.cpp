#include <algorithm>
#include <atomic>
#include <iomanip>

#include <pullback/engine/os/os.h>
#include <pullback/engine/support/memory_limit.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

std::atomic<int64_t> bytes_in_use = 0;

}  // namespace

void require_memory(double bytes, const char* remedy) {
  const double limit = os::memory_bytes(), needed = bytes + static_cast<double>(bytes_in_use);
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
