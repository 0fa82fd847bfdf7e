#pragma once

#include <pullback/engine/compile/program.h>

namespace pullback::compiler {

/// A rough guess at a step's time on one core. No result depends on it.
double estimated_seconds(const Program& program, const Step& step);

/// How many of the offered threads the program has enough work for.
int worthwhile_threads(const Program& program, int offered);

/// Orders the steps of a finished program by the memory that they touch, and no more than that. It is empty
/// if threads would gain little.
TaskGraph schedule(const Program& program);

/// What limits a plan's gain from threads.
struct Parallelism {
  double work = 0;
  double serial = 0;  ///< For how long only one task would run, given all the threads that it could use
  double critical_path = 0;  ///< How long it would then take
};
/// From each launch's time. With no tasks, all is serial.
Parallelism parallelism(const TaskGraph& tasks, const std::vector<double>& seconds);

}  // namespace pullback::compiler
