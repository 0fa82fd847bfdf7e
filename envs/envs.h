#pragma once

#include <optional>
#include <tuple>

#include <pullback/engine/named.h>
#include <pullback/engine/ranks.h>
#include <pullback/envs/any_environment.h>

namespace pullback {

/// What an agent is built for: an environment, and how many there are of it.
struct BatchSpec : Spec {
  int64_t count = 1;  ///< How many environments step together
  Ranks ranks{};      ///< Each steps a share of them, and sees what all of them do
};

/// What followed one action in each environment. If the spec `has_idle_steps`, a step with both flags was
/// spent on a reset, and nothing may be learned from it.
struct Outcome {
  Tensor rewards;                ///< float32[count]
  Tensor terminated, truncated;  ///< bool[count]. A real step that terminates is never also truncated.
  Tensor next_observations;      ///< Where the action led, even if that ended the episode

  auto members() { return std::tie(rewards, terminated, truncated, next_observations); }
};

/// Totals over finished episodes. Returns are raw and undiscounted.
struct Episodes {
  int64_t count = 0;
  double total_return = 0, total_length = 0;
};

/// A task for one environment of a batch.
struct TaskAssignment {
  int64_t environment;
  Task task;
};

/// How a batch of environments is made.
struct EnvsOptions {
  uint64_t seed = 0;  ///< Each environment has its own random stream
  Device device{};    ///< Where the tensors are. Tensor and classic environments step there too.
  Ranks ranks{};      ///< Each makes and steps only its share, unless they step on a GPU
};

class ThreadPool;

/// Environments that step together, each starting its next episode as soon as one ends. The tensors that it
/// returns by reference change at the next call; copy a handle to keep one.
class Envs {
 public:
  Envs(Envs&&) noexcept;
  Envs& operator=(Envs&&) noexcept;
  ~Envs();

  const BatchSpec& spec() const { return spec_; }
  Device device() const { return device_; }
  uint64_t seed() const { return seed_; }
  /// Whether they live in tensors on the device, in which case `observations` and `step` can be compiled.
  bool is_resident() const { return is_resident_; }

  /// float32[count, observation size]: what to act on next.
  const Tensor& observations() const;
  /// Takes float32[count, action size]. Throws `NonFiniteError`, with the environment and the step, if an
  /// action, reward or observation is not finite.
  const Outcome& step(const Tensor& actions);

  /// Gives these environments their tasks, which they keep, and starts new episodes there. Those that were in
  /// progress are not counted. With a seed, their random streams start again too, so nothing of the past
  /// remains.
  void start_tasks(std::span<const TaskAssignment> assignments, std::optional<uint64_t> seed = {});

  /// Gives up the episodes in progress for new ones, which depend on the seed and will be scored.
  void restart_for_scoring(uint64_t seed);

  /// Lets environments that are slow enough to gain from it step at the same time, so they must share nothing
  /// that changes. The results are the same. The pool must outlive its use here, and null ends that.
  void use_threads(ThreadPool* pool);

  /// Whether every environment is at the start of an episode.
  bool is_fresh() const;
  /// The episodes that have finished since the last call.
  Episodes take_episodes();

  /// All that is needed to continue, on the host. `Spec::resume` says what that holds of each episode.
  Tensors save() const;
  /// Environments that cannot continue their episodes start new ones, and then this returns false.
  bool restore(const Tensors& saved);

  /// Whether one on this rank went on with its episode, but without something that came from before it.
  bool has_lost_state() const;

  bool can_draw() const { return can_draw_; }
  /// The library's own: one of them, or null if they cannot draw themselves. When the handle goes, that one
  /// returns to its episode as it would on resuming.
  std::shared_ptr<detail::AnyEnvironment> lend_one_to_draw();
  /// The library's own: a batch on the host, of up to so many of this rank's. When it goes, they start new
  /// episodes here.
  Envs lend(int64_t most);
  /// The library's own.
  detail::Batch& batch() { return *batch_; }

 private:
  friend struct EnvironmentType;

  Envs(const detail::MakeEnvironment& make, int64_t count, const EnvsOptions& options);

  BatchSpec spec_;
  Shape action_shape_;
  Device device_;
  uint64_t seed_;
  bool is_resident_ = false, can_draw_ = false;
  std::shared_ptr<detail::Batch> batch_;
};

/// A kind of environment, from which batches are made. `environment` and `built_in_environment` give one.
struct EnvironmentType {
  detail::MakeEnvironment make_one;
  /// Whether more may be made than training has. Any other may be scarce, as a machine or a licence is.
  bool is_plentiful = false;
  int64_t fixed_count = 0;  ///< For a vector environment: how many every batch has
  /// For those that step in other processes: `lanes`, each with a share of the processes.
  std::function<std::vector<EnvironmentType>(int64_t most, int64_t count)> divide{};

  Spec spec() const { return make_one()->spec(); }
  /// A batch of `count` of them.
  Envs make(int64_t count, const EnvsOptions& options = {}) const { return {make_one, count, options}; }
  /// From one to `most` makers of batches of `count`. Each lane's batches may have a thread of their own.
  std::vector<EnvironmentType> lanes(int64_t most, int64_t count) const;
};

/// The kind of environment that calling `make` returns.
template <class Make>
EnvironmentType environment(Make make) {
  using Erased = detail::Erased<decltype(make())>;
  return {[make]() mutable { return std::make_unique<Erased>(make); }, Erased::kIsPlentiful};
}

/// A batch of `count` environments, each made by calling `make`.
template <class Make>
Envs envs(Make make, int64_t count, const EnvsOptions& options = {}) {
  return environment(std::ref(make)).make(count, options);
}

}  // namespace pullback
