#include <mutex>

#include <pullback/algos/parts/team.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/ranks/message.h>

namespace pullback {
namespace {

/// A result is kept only until those before it are in, so memory does not grow with the number of jobs.
void run_here(ThreadPool* threads, Share jobs, const std::function<Tensors(int64_t)>& work,
              const std::function<void(const Tensors&)>& take) {
  std::mutex mutex;
  std::map<int64_t, Tensors> early;
  int64_t taken = 0;
  ThreadPool alone(1);
  (threads != nullptr ? *threads : alone).for_each(jobs.size(), [&](int64_t index) {
    Tensors result = work(jobs.first + index);
    const std::scoped_lock lock(mutex);
    early.emplace(index, std::move(result));
    for (; early.contains(taken); ++taken) take(early.extract(taken).mapped());
  });
}

}  // namespace

void Team::run(int64_t count, const std::function<Tensors(int64_t)>& work,
               const std::function<void(const Tensors&)>& take) const {
  if (ranks.size() == 1) return run_here(threads, {0, count}, work, take);
  const auto own_results = [&] {
    MessageWriter write;
    run_here(threads, own_share(ranks, count), work, std::ref(write));
    return write.take();
  };
  for (const std::string& message : ranks.gather(own_results)) {
    for (MessageReader read(message, device); !read.is_at_end();) {
      Tensors result;
      read(result);
      take(result);
    }
  }
}

}  // namespace pullback
