#pragma once

#include <functional>

#include <pullback/engine/named.h>
#include <pullback/engine/ranks.h>
#include <pullback/engine/thread_pool.h>

namespace pullback {

/// Where shards of work may run.
struct Parallelism {
  ThreadPool* threads = nullptr;
  Ranks ranks{};
  Device device{};                   ///< For results that are not on the host
  int64_t most_at_once = INT64_MAX;  ///< On each rank
};

/// `worker` is below the number that may run at once, and no two calls have the same one at once.
using ShardFunction = std::function<Tensors(int64_t shard, size_t worker)>;

/// Computes each of shards 0 ... count - 1 on one thread of one rank, which `count` alone chooses. Every rank
/// gets, for each name, the mean over the shards that gave it. They are added in order, so the bits depend on
/// neither the threads nor the ranks.
Tensors mean_over_shards(const Parallelism& parallelism, int64_t count, const ShardFunction& compute);

}  // namespace pullback
