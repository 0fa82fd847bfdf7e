#pragma once

#include <pullback/algos/spdl/options.h>

// Turns what a user gives into what a teacher and its environments work with.
namespace pullback {

/// With the defaults filled in. These throw `InputError`, naming the option at fault.
FullGaussian initial_gaussian(const SpdlOptions& options, const TaskBounds& bounds);
FullGaussian target_gaussian(const SpdlOptions& options, const TaskBounds& bounds);
detail::SpdlOptimizer spdl_optimizer(const SpdlOptions& options, const TaskBounds& bounds);

}  // namespace pullback
