#pragma once

#include <any>
#include <functional>
#include <optional>

#include <cuda_runtime.h>

#include <pullback/kernels/kernel.h>

namespace pullback::cuda {

/// Throws, naming the call and the cause, unless it succeeded.
void check(cudaError_t status, const char* call);

/// In device memory. Each is 0, or the mark of the earliest launch whose check failed.
struct Failures {
  int this_run;
  int earlier;  ///< The first run's that failed, since the host last looked
};

/// A launch's view of them. An earlier launch has a higher mark, so checks may finish in any order.
struct Fault {
  Failures* failures;
  int mark;

  static int mark_of(size_t launch) { return INT32_MAX - static_cast<int>(launch); }
  static size_t launch_of(int mark) { return INT32_MAX - mark; }
};

struct Call {
  void* const* arguments;
  void* workspace = nullptr;
  Fault guard{};  ///< If given, maps and moves write nothing after a failure at or before this launch.
  /// These three are for a fused kernel, which also reports its own failures to its guard.
  void* constants = nullptr;
  const int64_t* times = nullptr;
  bool ends_run = false;  ///< Whether it keeps this run's failure, so that the next needs no `begin_run`

  template <class T>
  T* at(size_t index) const {
    return static_cast<T*>(arguments[index]);
  }
};

/// Work for one launch, with its pointers filled in. Queuing neither allocates device memory nor waits, so
/// it can be captured.
struct Grid {
  std::function<void(cudaStream_t)> queue;
  std::any job{};  ///< The same work as a job (see job.cuh), which may be able to share a launch
  int64_t blocks = 0;
};

/// A kernel with every choice made. Those depend only on its shapes and on the card's shared memory, and all
/// sums have a fixed order, so results repeat exactly.
struct Routine {
  /// Looks at one argument. Grids with no guard do not wait for it, so they must survive a bad one.
  struct Check {
    size_t argument;
    std::function<Grid(const void* argument, Fault)> grid;
  };

  std::function<std::vector<Grid>(const Call&)> grids;
  int64_t workspace_bytes = 0;
  std::optional<Check> check{};
  bool in_any_order = false;       ///< Otherwise each grid needs the one before it.
  std::vector<uint4> constants{};  ///< The device must have a copy for as long as it is used.

  /// Queues the check, and then each grid.
  void queue(const Call& call, Fault fault, cudaStream_t stream) const {
    if (check) check->grid(call.arguments[check->argument], fault).queue(stream);
    for (const Grid& grid : grids(call)) grid.queue(stream);
  }
};

Routine prepare(const kernels::Map& kernel);
Routine prepare(const kernels::Gemm& kernel);
Routine prepare(const kernels::Reduce& kernel);
Routine prepare(const kernels::Indexed& kernel);
Routine prepare(const kernels::Concatenate& kernel);
Routine prepare(const kernels::Scan& kernel);
Routine prepare(const kernels::Cholesky& kernel);
Routine prepare(const kernels::SolveTriangular& kernel);
Routine prepare(const kernels::Random& kernel);
Routine prepare(const kernels::CheckFinite& kernel);
Routine prepare(const kernels::External& kernel);
/// Nothing, if a block would need more shared memory than this.
std::optional<Routine> prepare(const kernels::FusedSteps& steps, int most_shared_bytes);

/// Appends the epilogue, if there is one, for sums that the earlier grids leave in c.
void add_epilogue(const kernels::Gemm& kernel, const Call& call, std::vector<Grid>& grids);

/// Begins a run of a plan that has checks, by keeping any failure of the run before.
Grid begin_run(Failures* failures);

struct Copy {
  void* to;
  const void* from;
  int64_t bytes;
};

/// Queues independent copies, several to a launch.
void queue_copies(const std::vector<Copy>& copies, cudaStream_t stream);

}  // namespace pullback::cuda
