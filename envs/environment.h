#pragma once

#include <limits>
#include <vector>

#include <pullback/engine/rng.h>

// An environment is one small type with three members, and no tensors:
//
//   Spec spec() const;
//   void reset(Rng& rng, Out observation);
//   Step step(In action, Rng& rng, Out observation);
//
// The library batches it, resets it and enforces its time limit. A task space in its spec, and a fourth
// member, open it to MAML and SPDL:
//
//   void set_task(In task);  // A reset follows.
//
// With one more, a run's report shows the trained agent playing an episode:
//
//   void draw(Frame& frame) const;  // See frame.h.
//
// Checkpoints keep its episodes in progress if it is trivially copyable and holds no pointers, if its spec
// says that it is replayable, or if it has these:
//
//   std::string save() const;
//   void load(std::string_view saved);
namespace pullback {

class Frame;

/// A vector of bounded floats, or a choice among `choices` that travels as its index in one float.
struct Space {
  std::vector<float> low, high;
  int64_t choices = 0;

  int64_t size() const { return static_cast<int64_t>(low.size()); }
  /// Some environments write the largest float where they mean infinity.
  bool is_bounded(int64_t element) const { return low[element] > -1e30F && high[element] < 1e30F; }
  bool is_discrete() const { return choices > 0; }
  bool has_choice(float index) const { return index == std::floor(index) && index >= 0 && index <= high[0]; }
};

struct Box : Space {
  static constexpr float kUnbounded = std::numeric_limits<float>::infinity();

  explicit Box(int64_t size, float lowest = -kUnbounded, float highest = kUnbounded);
  Box(std::vector<float> lowest, std::vector<float> highest);
  Box(std::initializer_list<float> lowest, std::initializer_list<float> highest)
      : Box(std::vector(lowest), std::vector(highest)) {}
};

struct Discrete : Space {
  explicit Discrete(int64_t count);
};

struct Spec {
  Space observation, action;
  int64_t max_steps = 0;  ///< Episodes are truncated after this many steps; 0 is no limit
  Space task{};           ///< What `set_task` accepts; empty if there are no tasks
  /// Whether an episode depends only on its task, its `Rng` and its actions. A checkpoint then holds those,
  /// and resuming plays the episode again, which suits a simulator whose state cannot be saved.
  bool replayable = false;
  int64_t heap_bytes = 0;  ///< Roughly what one allocates, so that a batch too large for memory is refused
};

/// Throws `InputError`, saying what to add, unless there is a task space with finite bounds.
void require_tasks(const char* algorithm, const Spec& spec);

struct Step {
  double reward = 0;
  bool terminated = false;  ///< The episode really ended: nothing more can be earned
  bool truncated = false;   ///< It was cut short, so the last observation still has a value
};

[[noreturn]] void index_outside_space(int64_t index, int64_t size);

/// One environment's observation, action or task.
template <class T>
class Row {
 public:
  PULLBACK_SHARED Row(T* data, int64_t size) : data_(data), size_(size) {}

  PULLBACK_SHARED T& operator[](int64_t index) const {
#ifndef __CUDA_ARCH__
    if (index < 0 || index >= size_) index_outside_space(index, size_);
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

using In = Row<const float>;
using Out = Row<float>;

}  // namespace pullback
