#include <pullback/bench/harness/peaks.h>
#include <pullback/bench/rows/rows.h>

namespace pullback::bench {

void add_rows(Target& target, const Shapes& shapes) {
  add_peak_rows(target);
  add_gemm_rows(target, shapes);
  add_kernel_rows(target, shapes);
  add_fused_rows(target, shapes);
  // The layers above the kernels are timed as the library runs them.
  if (target.is_spare) return;
  add_environment_rows(target, shapes);
  add_update_rows(target, shapes);
  if (shapes.has_fixed_rows) {
    add_autodiff_rows(target);
    add_iteration_rows(target);
    add_meta_gradient_rows(target);
  }
  if (!target.device.is_host()) return;
  add_policy_rows(target, shapes);
  add_own_rows(target, shapes);
}

}  // namespace pullback::bench
