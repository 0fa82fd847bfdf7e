#pragma once

#include <pullback/engine/frozen/graph.h>

namespace pullback {

/// C99 that defines `static inline int <name>_run(inputs..., outputs...)`, which takes a pointer to floats
/// for each. It returns 0, or 1 if an input is not finite, or 2 if a later value is not, and then the
/// first output is NaN and the others are as they were. It needs <math.h> and <stdint.h>, and no heap.
std::string print_c(const FrozenGraph& graph, const std::string& name);

}  // namespace pullback
