#pragma once

#include <atomic>
#include <cfenv>
#include <thread>
#include <vector>

namespace pullback {

/// What threads write is kept this far apart, or they would take the same cache lines from each other.
inline constexpr size_t kApart = 128;

/// For a spin: leaves the core's units to its other hardware thread for a moment.
inline void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

/// Work that threads can help with, but that its owner could finish alone. So nobody ever waits for a thread
/// that is asleep, or has lost its core, unless that is in the middle of a piece.
class SharedWork {
 public:
  virtual ~SharedWork() = default;
  /// Does all that is ready, and returns without waiting for more. It must not throw.
  virtual void work(int lane) = 0;
  /// Whether no more will become ready.
  virtual bool is_done() const = 0;
};

namespace detail {

/// A pool's threads. The thread that shares some work is its lane 0, and each helper keeps its own lane.
class Helpers {
 public:
  /// The sole use of the helpers, or false if there are none or they are taken.
  class Lease {
   public:
    explicit Lease(Helpers* helpers)
        : helpers_(helpers == nullptr || helpers->is_leased_.exchange(true) ? nullptr : helpers) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
      if (helpers_ != nullptr) helpers_->is_leased_ = false;
    }
    explicit operator bool() const { return helpers_ != nullptr; }

    /// Works with the first `lanes` threads, or alone, and returns once all have finished.
    void share(SharedWork& work, int lanes) const {
      helpers_ != nullptr ? helpers_->share(work, lanes) : work.work(0);
    }
    /// Any of the threads calls this once it has made more ready for others, or the work is done.
    void announce() const {
      if (helpers_ != nullptr) helpers_->announce();
    }

   private:
    Helpers* helpers_;
  };

  ~Helpers();

 private:
  using Word = std::atomic<std::uint32_t>;

  void share(SharedWork& work, int lanes);
  void announce();
  void start(int lanes);
  void serve(int lane);

  std::vector<std::thread> threads_;
  std::atomic<bool> is_leased_ = false;

  alignas(kApart) Word news_ = 0;  ///< Changes whenever there may be something to do
  Word lanes_ = 1;                 ///< Those beyond it wait for this instead, and sleep through the news.
  std::atomic<bool> ends_ = false;
  std::atomic<SharedWork*> work_ = nullptr;
  std::fenv_t rounding_{};           ///< The owner's, since a host may have changed it
  alignas(kApart) Word inside_ = 0;  ///< How many helpers may be touching the work
};

}  // namespace detail
}  // namespace pullback
