#pragma once

#include <ctime>

#include <pullback/bench/harness/target.h>

namespace pullback::bench {

/// The seconds that one of so many runs in a row takes. On the CPU that is this thread's own time, which
/// other programs disturb least. On a GPU it is the time until the device has finished.
inline double seconds_per_run(Device device, const std::function<void()>& run, int64_t runs) {
  const auto now = [&] {
    timespec time{};
    clock_gettime(device.is_host() ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  };
  const double start = now();
  device.pipeline([&] {
    for (int64_t i = 0; i < runs; ++i) run();
  });
  return (now() - start) / static_cast<double>(runs);
}

}  // namespace pullback::bench
