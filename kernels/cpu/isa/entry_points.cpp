#include <pullback/kernels/cpu/isa/entry_points.h>

namespace pullback::kernels::cpu::PULLBACK_ISA {

extern const KernelSet kKernelSet;
const KernelSet kKernelSet{
    PULLBACK_ISA_NAME, formula_loop, cast_loop, where_loop, pattern_loop, gemm, reduce, random, transpose};

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
