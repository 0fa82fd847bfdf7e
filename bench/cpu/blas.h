#pragma once

#include <pullback/bench/harness/target.h>

namespace pullback::bench {

/// OpenBLAS if it is installed, and the BLAS inside the libtorch_cpu.so that PULLBACK_BENCH_LIBTORCH names.
/// Each has one thread, and its kernels for the same instruction set as ours. A process can make only one
/// such choice.
std::vector<Contender> load_blas(std::string_view kernel_set, Notes& notes);

}  // namespace pullback::bench
