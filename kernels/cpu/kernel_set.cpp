#include <pullback/kernels/cpu/kernel_set.h>
#include <pullback/kernels/cpu/processor.h>

namespace pullback::kernels::cpu {

#define PULLBACK_SET(name)           \
  namespace name {                   \
  extern const KernelSet kKernelSet; \
  }
PULLBACK_KERNEL_SETS
#undef PULLBACK_SET

std::span<const KernelSet* const> supported_kernel_sets() {
#define PULLBACK_SET(name) &name::kKernelSet,
  static const auto supported = runnable<KernelSet>({PULLBACK_KERNEL_SETS});
#undef PULLBACK_SET
  return supported;
}

}  // namespace pullback::kernels::cpu
