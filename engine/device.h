#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

namespace pullback {

class Ranks;

namespace detail {
class Backend;
}

/// Where a tensor's memory is, and where ops on it run.
class Device {
 public:
  Device() : Device(cpu()) {}
  explicit Device(const detail::Backend& backend) : backend_(&backend) {}

  /// Uses the widest kernels that the processor supports, or those that PULLBACK_CPU_KERNELS names.
  static Device cpu();
  /// The first visible NVIDIA GPU. Link `pullback::cuda` to call this. Throws `InputError`, saying what is
  /// missing, if there is none to use.
  static Device cuda();
  /// The same, but the ranks on a machine take its visible GPUs in turn. Call it before any other use of
  /// CUDA.
  static Device cuda(const Ranks& ranks);

  /// Runs `work`, and waits for the device to finish it. Meanwhile a compiled function does not wait to see
  /// whether it failed, which keeps a GPU busy. One that has failed changes nothing more, though others go
  /// on, and its error is thrown at the end, without the op where a NaN arose.
  void pipeline(const std::function<void()>& work) const;

  /// One for each compiled function whose fast kernels did not agree with the plain ones, which it now uses.
  /// `train` passes them on.
  std::vector<std::string> warnings() const;

  const detail::Backend& backend() const { return *backend_; }
  /// Whether the host can read its memory in place, as `Tensor::data` does.
  bool is_host() const;
  /// "cpu" or "cuda"
  std::string name() const;
  /// For people to read: "avx2 kernels", or a GPU's model and memory
  std::string description() const;
  bool operator==(const Device&) const = default;

 private:
  const detail::Backend* backend_;
};

std::ostream& operator<<(std::ostream& out, const Device& device);

}  // namespace pullback
