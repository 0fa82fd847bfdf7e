// The built-in environments on a GPU. They share one kernel, because each takes long to compile.
#include <pullback/engine/cuda/externals.h>
#include <pullback/envs/classic/list.h>
#include <pullback/envs/on_device.cuh>

namespace pullback::cuda {
namespace {

/// Its own parameter is the environment's place in the list.
struct ClassicStep {
  __device__ void operator()(const int64_t* parameters, int64_t index, const void* rows, const void* actions,
                             void* new_rows) const {
    int64_t place = 0;
#define PULLBACK_ROW(Environment, summary)            \
  if (parameters[PackedStep::kParameters] == place++) \
    return StepRow<Environment>{}(parameters, index, rows, actions, new_rows);
    PULLBACK_CLASSIC_ENVIRONMENTS(PULLBACK_ROW)
#undef PULLBACK_ROW
  }
};

}  // namespace

std::shared_ptr<kernels::External> classic_step(std::string_view name) {
#define PULLBACK_ROW(Environment, summary) Environment::kName,
  const std::vector<std::string_view> names{PULLBACK_CLASSIC_ENVIRONMENTS(PULLBACK_ROW)};
#undef PULLBACK_ROW
  const auto found = std::find(names.begin(), names.end(), name);
  return found == names.end() ? nullptr : step_kernel<ClassicStep>(name, {found - names.begin()});
}

}  // namespace pullback::cuda
