#pragma once

#include <string_view>
#include <vector>

// For sources that are compiled without instruction-set flags, and so run on every processor. The build
// defines PULLBACK_KERNEL_SETS as PULLBACK_SET(name) for each set that it compiles, the fastest last.
namespace pullback::kernels::cpu {

inline bool processor_runs([[maybe_unused]] std::string_view set) {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (set == "avx2")
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi");
  if (set == "avx512") {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") && processor_runs("avx2");
  }
#endif
  return true;
}

template <class Kernels>
std::vector<const Kernels*> runnable(std::vector<const Kernels*> compiled) {
  std::erase_if(compiled, [](const Kernels* kernels) { return !processor_runs(kernels->name); });
  return compiled;
}

}  // namespace pullback::kernels::cpu
