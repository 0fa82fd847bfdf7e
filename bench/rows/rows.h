#pragma once

#include <pullback/bench/harness/target.h>
#include <pullback/bench/rows/shapes.h>

namespace pullback::bench {

/// Adds every family. The target must not move afterwards.
void add_rows(Target& target, const Shapes& shapes);

/// Adds "Gemm/<shape>/NN/<name>" for a GEMM that has no transposes or epilogues.
void add_gemm_row(Target& target, const GemmShape& shape, const Contender& contender);

// The families, one to a file.
void add_gemm_rows(Target& target, const Shapes& shapes);
void add_kernel_rows(Target& target, const Shapes& shapes);
void add_fused_rows(Target& target, const Shapes& shapes);
void add_own_rows(Target& target, const Shapes& shapes);
void add_autodiff_rows(Target& target);
void add_environment_rows(Target& target, const Shapes& shapes);
void add_update_rows(Target& target, const Shapes& shapes);
void add_iteration_rows(Target& target);
void add_meta_gradient_rows(Target& target);
void add_policy_rows(Target& target, const Shapes& shapes);

}  // namespace pullback::bench
