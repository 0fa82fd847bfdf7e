#include <algorithm>

#include <pullback/algos/teacher.h>
#include <pullback/engine/support/stream_key.h>

namespace pullback {
namespace {

/// How far `x` lies from `first` towards `last`, from 0 to 1.
double share_between(double x, double first, double last) {
  return x >= last ? 1 : x <= first ? 0 : (x - first) / (last - first);
}

void require_interval(double first, double last) {
  if (!std::isfinite(last - first) || first >= last)
    fail<InputError>("the interval to rescale must be finite and rise, but is [", first, ", ", last, ']');
}

}  // namespace

TaskBounds::TaskBounds(std::vector<double> low, std::vector<double> high)
    : low_(std::move(low)), high_(std::move(high)) {
  if (low_.empty() || size() > kMaxSize)
    fail<InputError>("a teacher's tasks must have from 1 to ", kMaxSize, " elements, not ", size());
  require_task(low_, "the lower bounds of tasks");
  require_task(high_, "the upper bounds of tasks");
  for (int64_t i = 0; i < size(); ++i) {
    if (low_[i] <= high_[i]) continue;
    fail<InputError>("the bounds of tasks are in the wrong order: element ", i, " runs from ", low_[i],
                     " down to ", high_[i]);
  }
}

void TaskBounds::require_task(const std::vector<double>& task, std::string_view what) const {
  if (std::ssize(task) != size())
    fail<InputError>(what, " must have ", size(), " elements, not ", task.size());
  for (int64_t i = 0; i < size(); ++i) {
    if (!std::isfinite(task[i])) fail<InputError>("element ", i, " of ", what, " is ", task[i]);
  }
}

std::vector<double> TaskBounds::clip(std::vector<double> task) const {
  require_task(task);
  for (int64_t i = 0; i < size(); ++i) task[i] = std::clamp(task[i], low_[i], high_[i]);
  return task;
}

std::vector<double> TaskBounds::uniform(Rng& rng) const {
  std::vector<double> task(size());
  for (int64_t i = 0; i < size(); ++i) task[i] = rng.uniform(low_[i], high_[i]);
  return task;
}

std::vector<double> TaskBounds::rescale(std::vector<double> point, double first, double last) const {
  require_task(point);
  require_interval(first, last);
  for (int64_t i = 0; i < size(); ++i)
    point[i] = std::lerp(low_[i], high_[i], share_between(point[i], first, last));
  return point;
}

std::vector<double> TaskBounds::inverse_rescale(std::vector<double> task, double first, double last) const {
  require_task(task);
  require_interval(first, last);
  for (int64_t i = 0; i < size(); ++i)
    task[i] = std::lerp(first, last, share_between(task[i], low_[i], high_[i]));
  return task;
}

std::vector<double> FixedTeacher::sample_task(int64_t) {
  Rng rng(stream_key(seed_, "task", draws_++));
  return steps_ < start_.steps ? start_.draw(rng) : draw_(rng);
}

void FixedTeacher::restore(const Tensors& saved) {
  assign(variables(save()), saved);  // Checks every name, type and shape.
  draws_ = saved["draws"].to_vector<int64_t>()[0];
  if (start_.steps > 0) steps_ = saved["steps"].to_vector<int64_t>()[0];
}

Tensors FixedTeacher::save() const {
  Tensors state{{"draws", tensor(draws_)}};
  if (start_.steps > 0) state.add("steps", tensor(steps_));
  return state;
}

}  // namespace pullback
