#pragma once

#include <pullback/envs/environment.h>

namespace pullback {

/// Throws `InputError`, saying what to add, unless there is a task space with finite bounds.
void require_tasks(const char* algorithm, const Spec& spec);

/// Throws `InputError` unless `set_task` may be given this.
void require_task(const Space& space, const Task& task);

}  // namespace pullback
