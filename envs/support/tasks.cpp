#include <algorithm>

#include <pullback/envs/support/tasks.h>
#include <pullback/kernels/error.h>

namespace pullback {

void require_tasks(const char* algorithm, const Spec& spec) {
  if (spec.task.size() == 0) {
    fail<InputError>(algorithm,
                     " needs an environment with tasks, and this one has none. Give its spec() a task space, "
                     "such as .task = Box(2, -1, 1), and add a member void set_task(In task)");
  }
  if (spec.task.kind != Space::Kind::box && !spec.task.is_discrete())
    fail<InputError>(algorithm, " needs a task space that is a Box or a Discrete");
  if (spec.task.is_discrete() && spec.task.low[0] != 0)
    fail<InputError>(algorithm, " numbers its tasks from 0, but these start at ", spec.task.low[0]);
  for (int64_t i = 0; i < spec.task.size(); ++i) {
    if (spec.task.is_bounded(i)) continue;
    fail<InputError>(algorithm, " draws tasks from within the task space, but element ", i, " has bounds [",
                     spec.task.low[i], ", ", spec.task.high[i], ']');
  }
}

void require_task(const Space& space, const Task& task) {
  if (std::ssize(task) != space.size())
    fail<InputError>("a task of this environment has ", space.size(), " elements, but got ", task.size());
  for (int64_t i = 0; i < space.size(); ++i) {
    if (!std::isfinite(task[i])) fail<InputError>("element ", i, " of a task is ", task[i]);
  }
  // A task may lie outside a box, to see how far an agent can go beyond what it trained on.
  space.require_choices(task.data(), "a task");
}

Task environment_task(const Space& space, const std::vector<double>& task) {
  std::vector<float> narrow(task.begin(), task.end());
  if (space.is_discrete())
    narrow.at(0) =
        static_cast<float>(std::clamp<double>(std::round(narrow.at(0)), space.low[0], space.high[0]));
  return narrow;
}

}  // namespace pullback
