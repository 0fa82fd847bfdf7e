#pragma once

#include <optional>

#include <pullback/bench/harness/target.h>

namespace pullback::bench {

/// OpenBLAS on one thread, with its kernels for the same instruction set as ours. It is loaded with dlopen,
/// so the program starts without it. A process can have only one such choice.
std::optional<Contender> load_openblas(std::string_view kernel_set, Notes& notes);

}  // namespace pullback::bench
