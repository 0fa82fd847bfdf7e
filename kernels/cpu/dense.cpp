#include <pullback/kernels/cpu/dense.h>
#include <pullback/kernels/cpu/processor.h>

namespace pullback::kernels::cpu {

#define PULLBACK_SET(name)               \
  namespace name {                       \
  extern const DenseKernel kDenseKernel; \
  }
PULLBACK_KERNEL_SETS
#undef PULLBACK_SET

std::span<const DenseKernel* const> supported_dense_kernels() {
#define PULLBACK_SET(name) &name::kDenseKernel,
  static const auto supported = runnable<DenseKernel>({PULLBACK_KERNEL_SETS});
#undef PULLBACK_SET
  return supported;
}

}  // namespace pullback::kernels::cpu
