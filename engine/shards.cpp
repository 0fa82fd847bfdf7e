#include <map>
#include <mutex>
#include <set>

#include <pullback/engine/ops.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/ranks/message.h>
#include <pullback/engine/shards.h>

namespace pullback {
namespace {

/// A result is kept only until those before it are in, so memory does not grow with the number of shards.
void compute_in_order(const Parallelism& parallelism, Share shards, const ShardFunction& compute,
                      const std::function<void(const Tensors&)>& take) {
  std::mutex mutex;
  std::map<int64_t, Tensors> early;
  std::set<size_t> busy;
  int64_t taken = 0;
  const auto compute_one = [&](int64_t index) {
    std::unique_lock lock(mutex);
    size_t worker = 0;
    while (!busy.insert(worker).second) ++worker;
    lock.unlock();
    Tensors result;
    try {
      result = compute(shards.first + index, worker);
    } catch (...) {
      lock.lock();
      busy.erase(worker);
      throw;
    }
    lock.lock();
    busy.erase(worker);
    early.emplace(index, std::move(result));
    for (; early.contains(taken); ++taken) take(early.extract(taken).mapped());
  };
  ThreadPool alone(1);
  ThreadPool& threads = parallelism.threads != nullptr ? *parallelism.threads : alone;
  threads.for_each(shards.size(), compute_one, parallelism.most_at_once);
}

}  // namespace

Tensors mean_over_shards(const Parallelism& parallelism, int64_t count, const ShardFunction& compute) {
  const Ranks& ranks = parallelism.ranks;
  std::map<std::string, std::pair<Tensor, int64_t>> totals;
  const auto add = [&](const Tensors& result) {
    for (const auto& [name, value] : result) {
      auto& [total, shards] = totals[name];
      total = shards++ == 0 ? value : total + value;
    }
  };
  if (ranks.size() == 1) {
    compute_in_order(parallelism, {0, count}, compute, add);
  } else {
    const auto own_results = [&] {
      MessageWriter write;
      compute_in_order(parallelism, own_share(ranks, count), compute, std::ref(write));
      return write.take();
    };
    for (const std::string& message : ranks.gather(own_results)) {
      for (MessageReader read(message, parallelism.device); !read.is_at_end();) {
        Tensors result;
        read(result);
        add(result);
      }
    }
  }
  Tensors means;
  for (const auto& [name, total] : totals)
    means.add(name, total.second == 1 ? total.first : total.first / total.second);
  return means;
}

}  // namespace pullback
