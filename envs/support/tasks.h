#pragma once

#include <pullback/envs/environment.h>

namespace pullback {

/// Throws `InputError`, saying what to add, unless there is a task space with finite bounds.
void require_tasks(const char* algorithm, const Spec& spec);

/// Throws `InputError` unless `set_task` may be given this.
void require_task(const Space& space, const Task& task);

/// A teacher's task as an environment takes it. Among discrete tasks, that is the nearest.
Task environment_task(const Space& space, const std::vector<double>& task);

}  // namespace pullback
