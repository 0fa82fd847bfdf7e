// Compiled without instruction-set flags: this code must run on every processor.
#include <pullback/kernels/cpu/kernel_set.h>

namespace pullback::kernels::cpu {

namespace baseline {
extern const KernelSet kKernelSet;
}
namespace avx2 {
extern const KernelSet kKernelSet;
}
namespace avx512 {
extern const KernelSet kKernelSet;
}

std::span<const KernelSet* const> supported_kernel_sets() {
  static const std::vector<const KernelSet*> sets = [] {
    std::vector<const KernelSet*> found{&baseline::kKernelSet};
#ifdef __x86_64__
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return found;
    found.push_back(&avx2::kKernelSet);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      found.push_back(&avx512::kKernelSet);
    }
#endif
    return found;
  }();
  return sets;
}

}  // namespace pullback::kernels::cpu
