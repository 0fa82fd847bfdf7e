#pragma once

#include <limits>
#include <string>
#include <vector>

#include <pullback/engine/rng.h>
#include <pullback/envs/space.h>

// An environment is one small type with three members, and no tensors:
//
//   Spec spec() const;
//   void reset(Rng& rng, Out observation);
//   Step step(In action, Rng& rng, Out observation);
//
// The library batches it, resets it and enforces its time limit. A task space in its spec, and a fourth
// member, open it to meta-learning and curricula:
//
//   void set_task(In task);  // A reset follows.
//
// Agents obey an action mask, which is asked for after each reset and each step:
//
//   void action_masks(Out allowed) const;  // For each alternative of each choice, 0 if it is forbidden
//
// With one more, a run's report shows the trained agent playing an episode:
//
//   void draw(Frame& frame) const;  // See frame.h.
//
// A resumed run plays its episodes in progress again, unless `Spec::resume` says otherwise or it has these:
//
//   std::string save() const;
//   void load(std::string_view saved);
namespace pullback {

class Frame;

/// What resuming from a checkpoint does with an episode in progress.
enum class Resume : std::uint8_t {
  /// Goes on from the environment's own `save` and `load`. Without those, a type that is trivially copyable
  /// and holds no address is replayed, and any other restarts.
  restore,
  /// Plays the episode again, for as long as it goes as it did. To go on exactly, the episode must depend
  /// only on its task, its `Rng` and its actions.
  replay,
  /// Starts a new episode, and says so. Nothing of the environment is saved or overwritten.
  restart,
  /// Overwrites a trivially copyable type with its saved bytes, which must hold no address and no handle.
  bytes,
};

/// All that the library needs to know of an environment before it plays.
struct Spec {
  Space observation, action;
  int64_t max_steps = 0;  ///< Episodes are truncated after this many steps; 0 is no limit
  Space task{};           ///< What `set_task` accepts; empty if there are no tasks
  Resume resume = Resume::restore;
  int64_t heap_bytes = 0;  ///< Roughly what one allocates, so that a batch too large for memory is refused
  /// Whether several may step at once, on any threads. If not, all stay on the thread that trains.
  bool thread_safe = true;
  /// For one of Gymnasium's: its id and its wrappers, in words that only Python reads. Its policies carry
  /// them.
  std::string origin{};
  /// For a vector environment that resets in a step of its own. See `Outcome`.
  bool has_idle_steps = false;
};

/// A member of a task space: one setting of an environment's parameters.
using Task = std::vector<float>;

/// What followed an action.
struct Step {
  double reward = 0;
  bool terminated = false;  ///< The episode really ended: nothing more can be earned
  bool truncated = false;   ///< It was cut short, so the last observation still has a value
};

namespace detail {
[[noreturn]] void index_outside_space(int64_t index, int64_t size);
}

/// One environment's observation, action or task.
template <class T>
class Row {
 public:
  PULLBACK_SHARED Row(T* data, int64_t size) : data_(data), size_(size) {}

  PULLBACK_SHARED T& operator[](int64_t index) const {
#ifndef __CUDA_ARCH__
    if (index < 0 || index >= size_) detail::index_outside_space(index, size_);
#endif
    return data_[index];
  }
  PULLBACK_SHARED int64_t size() const { return size_; }
  PULLBACK_SHARED T* begin() const { return data_; }
  PULLBACK_SHARED T* end() const { return data_ + size_; }

 private:
  T* data_;
  int64_t size_;
};

/// An action or a task to read. An index outside its space throws.
using In = Row<const float>;
/// An observation, every element of which must be written.
using Out = Row<float>;

namespace detail {

template <class Environment>
concept HasMasks = requires(Environment& environment, Out allowed) {
  environment.action_masks(allowed);
};

/// A row without its mask, and the mask.
PULLBACK_SHARED Out before_mask(Out row, int64_t mask_size) { return {row.begin(), row.size() - mask_size}; }
PULLBACK_SHARED Out mask_of(Out row, int64_t mask_size) { return {row.end() - mask_size, mask_size}; }

}  // namespace detail

}  // namespace pullback
