#include <algorithm>
#include <system_error>
#include <utility>

#include <pullback/engine/support/stopwatch.h>
#include <pullback/engine/threads/helpers.h>
#include <pullback/kernels/error.h>

namespace pullback::detail {
namespace {

/// Waking a thread takes longer than many steps, so a wait begins with a spin. That only pays while waits are
/// short. They grow long when work is scarce, or the awaited thread has no core, and then the spins shrink.
/// Yielding instead would give a busy machine's other programs this thread's turn.
void await_change(const std::atomic<std::uint32_t>& word, std::uint32_t old) {
  constexpr double kShortestSpin = 3e-6, kLongestSpin = 200e-6;
  thread_local double spin = kLongestSpin;
  if (word != old) return;
  const Stopwatch waiting;
  while (word == old && waiting.seconds() < spin) relax();
  word.wait(old);
  spin = std::clamp(waiting.seconds() < kLongestSpin ? 2 * spin : spin / 2, kShortestSpin, kLongestSpin);
}

}  // namespace

Helpers::~Helpers() {
  ends_ = true;
  lanes_ = UINT32_MAX;
  lanes_.notify_all();
  announce();
  for (std::thread& thread : threads_) thread.join();
}

void Helpers::announce() {
  ++news_;
  news_.notify_all();
}

void Helpers::start(int lanes) {
  while (std::ssize(threads_) + 1 < lanes) {
    try {
      threads_.emplace_back(&Helpers::serve, this, static_cast<int>(threads_.size()) + 1);
    } catch (const std::system_error& error) {
      fail("cannot start thread ", threads_.size() + 2, " of ", lanes, " (", error.what(),
           "); use fewer threads");
    }
  }
}

void Helpers::share(SharedWork& work, int lanes) {
  start(lanes);
  std::fegetenv(&rounding_);
  if (std::cmp_less(lanes_.exchange(lanes), lanes)) lanes_.notify_all();
  work_ = &work;
  announce();
  for (std::uint32_t seen = news_; work.work(0), !work.is_done(); seen = news_) await_change(news_, seen);
  work_ = nullptr;
  for (std::uint32_t inside = inside_; inside > 0; inside = inside_) await_change(inside_, inside);
}

void Helpers::serve(int lane) {
  for (std::uint32_t seen = news_; !ends_; seen = news_) {
    if (const std::uint32_t lanes = lanes_; std::cmp_greater_equal(lane, lanes)) {
      await_change(lanes_, lanes);
      continue;
    }
    ++inside_;
    // The work may be newer than the lanes that were read above.
    if (SharedWork* work = work_; work != nullptr && std::cmp_less(lane, lanes_.load())) {
      std::fesetenv(&rounding_);
      work->work(lane);
    }
    if (--inside_ == 0) inside_.notify_one();
    await_change(news_, seen);
  }
}

}  // namespace pullback::detail
