#pragma once

#include <pullback/bench/harness/target.h>
#include <pullback/engine/tensor.h>

namespace pullback::bench {

/// Seeded random values from `low` to `high`, which are the same on every device.
struct Values {
  int64_t count;
  double low = -2, high = 2;
  DType dtype = DType::float32;
  /// Rounds them away from 0 if `low` is negative, and otherwise down. Sums of small whole numbers are exact
  /// in any order, and with no 0 among them none can be left out unseen.
  bool whole = !is_float(dtype);

  Tensor on(Device device, uint64_t seed) const;
};

/// An output before its launch. Floats are NaN, so no check can pass an element that was left out.
Tensor unwritten(int64_t count, Device device, DType dtype = DType::float32);

Work work_of(const kernels::Kernel& kernel);

/// Returns a call that launches a kernel as a plan does, and so overwrites its outputs.
std::function<void()> planned(const kernels::Kernel& kernel, const std::vector<Tensor>& arguments);
std::function<void()> planned(Launcher launcher, const std::vector<Tensor>& arguments);

}  // namespace pullback::bench
