#include <pullback/engine/compile.h>
#include <pullback/engine/ops.h>
#include <pullback/kernels/error.h>
#include <pullback/nn/schedule.h>

namespace pullback {

ScheduledValue::ScheduledValue(Schedule schedule, const std::string& name, Device device)
    : schedule_(schedule),
      value_(tensor(schedule.start, device), name),
      is_current_(schedule.is_constant()) {}

void ScheduledValue::set_progress(double progress) {
  if (is_tracing()) fail("set_progress: a compiled function would freeze the progress; call it outside");
  if (!(progress >= 0 && progress <= 1)) fail("set_progress: progress runs from 0 to 1, but is ", progress);
  if (!schedule_.is_constant()) value_.assign(tensor(schedule_.at(progress), value_.device()));
  is_current_ = true;
}

Tensor ScheduledValue::read(DType dtype) const {
  if (!is_current_)
    fail("'", value_.name(),
         "' has a schedule, which would never move: call set_progress() before each update");
  return cast(value_, dtype);
}

}  // namespace pullback
