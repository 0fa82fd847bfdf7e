#pragma once

#include <pullback/engine/ranks.h>

namespace pullback::cli {

/// The whole program, which returns its exit status. The ranks share `train`; rank 0 alone runs any other
/// command, and alone prints.
int run_program(int argc, char** argv, const Ranks& ranks);

}  // namespace pullback::cli
