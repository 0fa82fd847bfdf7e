// One item of device work, and the two ways in which the emulator objects.
#pragma once

#include <cstdint>
#include <functional>
#include <sstream>
#include <string>
#include <vector>

#include <cuda_runtime.h>

namespace pullback::emulator {

struct Work {
  const char* name;
  std::function<void()> run;
  std::vector<const void*> pointers = {};  ///< The device and pinned memory that it is known to use.
  const void* kernel = nullptr;
  std::int64_t bytes_to_device = 0, bytes_to_host = 0;
  bool is_launch = false;
  std::int64_t global_bytes = 0;  ///< Unless it is a kernel, which counts its own
};

/// What this host thread is running on the device's behalf, if anything.
extern thread_local const Work* running_work;

/// Thrown inside an API call, which returns the status.
struct Refusal {
  cudaError_t status;
  std::string reason;
};

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

template <class... Parts>
void require(bool condition, cudaError_t status, const Parts&... reason) {
  if (!condition) throw Refusal{status, text(reason...)};
}

/// Prints the message, with the work that was running, and aborts.
[[noreturn]] void fault(const std::string& message);

}  // namespace pullback::emulator
