#pragma once

#include <functional>

#include <pullback/engine/device.h>

namespace pullback::bench {

/// How much one call does, for the rates in the report.
struct Work {
  double flops = 0, bytes = 0;
};

/// Registers "<name>" for the CPU, and otherwise "<device>/<name>". `prepare` runs once, untimed, and returns
/// the call to time. Timings are warm, and include the wait for the device to finish.
void add(Device device, const std::string& name, Work work,
         const std::function<std::function<void()>()>& prepare);

void add_kernel_benchmarks(Device device);
void add_engine_benchmarks(Device device);
void add_maml_benchmarks(Device device);
void add_policy_benchmarks();

}  // namespace pullback::bench
