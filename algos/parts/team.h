#pragma once

#include <pullback/engine/named.h>
#include <pullback/engine/ranks.h>
#include <pullback/engine/thread_pool.h>

namespace pullback {

namespace detail {

/// The ranks that share some jobs, and this rank's threads.
struct Team {
  ThreadPool* threads = nullptr;
  Ranks ranks{};
  Device device{};  ///< For results that are not on the host

  /// Does each of jobs 0 ... count - 1 on one thread of one rank, which `count` alone chooses. On every rank,
  /// `take` then gets all the results in the order of the jobs, so its sums do not depend on the team.
  void run(int64_t count, const std::function<Tensors(int64_t job)>& work,
           const std::function<void(const Tensors&)>& take) const;
};

}  // namespace detail

using detail::Team;

}  // namespace pullback
