#pragma once

#include <iosfwd>
#include <string>

namespace pullback {

class Backend;

/// Where a tensor's memory is, and where ops on it run.
class Device {
 public:
  Device() : Device(cpu()) {}
  explicit Device(const Backend& backend) : backend_(&backend) {}

  /// Uses the widest kernels that the processor supports, or those that PULLBACK_CPU_KERNELS names.
  static Device cpu();

  const Backend& backend() const { return *backend_; }
  /// "cpu"
  std::string name() const;
  /// "avx2 kernels"
  std::string description() const;
  bool operator==(const Device&) const = default;

 private:
  const Backend* backend_;
};

std::ostream& operator<<(std::ostream& out, const Device& device);

}  // namespace pullback
