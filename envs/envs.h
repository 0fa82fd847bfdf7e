#pragma once

#include <cstring>
#include <functional>
#include <optional>
#include <tuple>

#include <pullback/engine/named.h>
#include <pullback/engine/ranks.h>
#include <pullback/envs/environment.h>

namespace pullback {

struct BatchSpec : Spec {
  int64_t count = 1;  ///< How many environments step together
  Ranks ranks{};      ///< Each steps a share of them, and sees what all of them do
};

/// What followed one action in each environment.
struct Outcome {
  Tensor rewards;                ///< float32[count]
  Tensor terminated, truncated;  ///< bool[count]. A step that terminates is never also truncated.
  Tensor next_observations;      ///< Where the action led, even if that ended the episode

  auto members() { return std::tie(rewards, terminated, truncated, next_observations); }
};

/// Totals over finished episodes. Returns are raw and undiscounted.
struct Episodes {
  int64_t count = 0;
  double total_return = 0, total_length = 0;
};

/// Any environment, behind one interface.
class AnyEnvironment {
 public:
  virtual ~AnyEnvironment() = default;
  virtual Spec spec() const = 0;
  virtual void reset(Rng& rng, Out observation) = 0;
  virtual Step step(In action, Rng& rng, Out observation) = 0;
  virtual void set_task(In task) = 0;
  virtual bool can_draw() const { return false; }
  virtual void draw(Frame& /*frame*/) {}
  /// Its whole state, or nothing if that cannot be saved.
  virtual std::optional<std::string> save() const { return std::nullopt; }
  /// Returns false if it cannot continue from there, and then a reset follows.
  virtual bool load(std::string_view /*saved*/) { return false; }

  /// An environment that lives in another process may begin its work on hearing these. A batch tells all its
  /// environments before it calls the first one's `step`, or the `reset` that follows `set_task`.
  virtual void expect_step(In /*action*/) {}
  virtual void expect_reset(Rng /*rng*/) {}
};

/// A task for one environment of a batch.
struct Assignment {
  int64_t environment;
  std::vector<float> task;
};

class Batch;
class ThreadPool;

/// Environments that step together, each starting its next episode as soon as one ends. The tensors that it
/// returns by reference change at the next call; copy a handle to keep one.
class Envs {
 public:
  /// Its tensors are on `device`. If that has a step kernel of the given name, the environments live there
  /// too, and every rank has them all. Otherwise a rank makes only its share.
  Envs(const std::function<std::unique_ptr<AnyEnvironment>()>& make, int64_t count, uint64_t seed,
       Device device = {}, std::string_view kernel = {}, const Ranks& ranks = {});
  Envs(Envs&&) noexcept;
  Envs& operator=(Envs&&) noexcept;
  ~Envs();
  /// Roughly the most memory that so many will take.
  static double bytes_needed(const Spec& spec, int64_t count);

  const BatchSpec& spec() const { return spec_; }
  Device device() const { return device_; }
  /// Whether they live on the device, in which case `observations` and `step` can be compiled.
  bool is_resident() const { return is_resident_; }

  /// If they can draw themselves, one more is made, which never steps with them. Otherwise this is null.
  const std::shared_ptr<AnyEnvironment>& spare() const { return spare_; }

  /// float32[count, observation size]: what to act on next.
  const Tensor& observations() const;
  /// Takes float32[count, action size]. Throws `NonFiniteError`, with the environment and the step, if an
  /// action, reward or observation is not finite.
  const Outcome& step(const Tensor& actions);

  /// Gives these environments their tasks, which they keep, and starts new episodes there. Those that were in
  /// progress are not counted. With a seed, their random streams start again too, so nothing of the past
  /// remains.
  void start_tasks(std::span<const Assignment> assignments, std::optional<uint64_t> seed = {});

  /// Lets environments that are slow enough to gain from it step at the same time, so they must share nothing
  /// that changes. The results are the same. The pool must outlive its use here, and null ends that.
  void use_threads(ThreadPool* pool);

  /// Whether every environment is at the start of an episode.
  bool is_fresh() const;
  /// The episodes that have finished since the last call.
  Episodes take_episodes();

  Tensors save() const;
  /// Environments that cannot continue their episodes start new ones, and then this returns false.
  bool restore(const Tensors& saved);

 private:
  BatchSpec spec_;
  Shape action_shape_;
  Device device_;
  bool is_resident_;
  std::unique_ptr<Batch> batch_;
  std::shared_ptr<AnyEnvironment> spare_;
};

namespace detail {

template <class Environment>
concept Drawable = requires(Environment& environment, Frame& frame) {
  environment.draw(frame);
};

template <class Environment>
concept Saves = requires(Environment& environment) {
  std::string(environment.save());
};

template <class Environment>
concept SavesAndLoads = requires(const Environment& source, Environment& target, std::string_view saved) {
  std::string(source.save());
  target.load(saved);
};

template <class Environment>
class Erased final : public AnyEnvironment {
  static_assert(
      SavesAndLoads<Environment> || !Saves<Environment>,
      "an environment needs both std::string save() const and void load(std::string_view), or neither");

 public:
  template <class Make>
  explicit Erased(Make& make) : environment_(make()) {}

  Spec spec() const override { return environment_.spec(); }
  void reset(Rng& rng, Out observation) override { environment_.reset(rng, observation); }
  Step step(In action, Rng& rng, Out observation) override {
    return environment_.step(action, rng, observation);
  }
  void set_task([[maybe_unused]] In task) override {
    if constexpr (requires { environment_.set_task(task); }) {
      environment_.set_task(task);
    } else {
      fail<InputError>("this environment has a task space, but no public member void set_task(In task)");
    }
  }
  bool can_draw() const override { return Drawable<Environment>; }
  void draw([[maybe_unused]] Frame& frame) override {
    if constexpr (Drawable<Environment>) environment_.draw(frame);
  }
  std::optional<std::string> save() const override {
    if constexpr (Saves<Environment>) {
      return environment_.save();
    } else if constexpr (std::is_trivially_copyable_v<Environment>) {
      return std::string(reinterpret_cast<const char*>(&environment_), sizeof environment_);
    } else {
      return std::nullopt;
    }
  }
  bool load([[maybe_unused]] std::string_view saved) override {
    if constexpr (Saves<Environment>) {
      environment_.load(saved);
    } else if constexpr (std::is_trivially_copyable_v<Environment>) {
      if (saved.size() != sizeof environment_)
        fail("an environment takes ", sizeof environment_, " bytes, but ", saved.size(), " were saved");
      std::memcpy(static_cast<void*>(&environment_), saved.data(), saved.size());
    }
    return Saves<Environment> || std::is_trivially_copyable_v<Environment>;
  }

 private:
  Environment environment_;
};

}  // namespace detail

/// A kind of environment, from which batches are made.
struct EnvironmentType {
  std::function<std::unique_ptr<AnyEnvironment>()> make_one;
  std::string name{};  ///< Of a built-in one, which a device may have a step kernel for

  Spec spec() const { return make_one()->spec(); }
  /// Each of the `count` has its own random stream.
  Envs make(int64_t count, uint64_t seed, Device device = {}, const Ranks& ranks = {}) const {
    return {make_one, count, seed, device, name, ranks};
  }
};

/// The kind of environment that calling `make` returns.
template <class Make>
EnvironmentType environment(Make make) {
  return {[make]() mutable { return std::make_unique<detail::Erased<decltype(make())>>(make); }};
}

/// A batch of `count` environments, each made by calling `make`.
template <class Make>
Envs envs(Make make, int64_t count, uint64_t seed = 0, Device device = {}, const Ranks& ranks = {}) {
  return environment(std::ref(make)).make(count, seed, device, ranks);
}

}  // namespace pullback
