#pragma once

#include <pullback/engine/generator.h>
#include <pullback/envs/any_environment.h>

namespace pullback {

/// What followed an action in each row.
struct TensorStep {
  Tensor state;
  Tensor rewards;       ///< float32[count]
  Tensor terminated{};  ///< bool[count], unless no episode ever really ends
};

/// All the environments of a batch at once, as pure functions of tensors with a row for each. They are traced
/// once on the CPU, and then run on any device and have derivatives. The library resets the rows that finish,
/// and enforces the time limit. `environment`, `envs` and `named_environment` take one like any other.
class TensorEnv {
 public:
  virtual ~TensorEnv() = default;

  virtual Spec spec() const = 0;
  /// float32[count, n], which holds all that changes in an episode.
  virtual Tensor reset(Generator& generator, int64_t count) const = 0;
  /// float32[count, observation size]
  virtual Tensor observe(const Tensor& state) const = 0;
  /// The actions are float32[count, action size], in the space's units.
  virtual TensorStep step(const Tensor& state, const Tensor& actions, Generator& generator) const = 0;

  /// With a task space: writes float32[count, task size] into states that come from `reset`.
  virtual Tensor set_task(const Tensor& state, const Tensor& tasks) const;
  /// For a run's report. It is given one row of the state.
  virtual void draw(Frame& /*frame*/, In /*state*/) const {}
};

namespace detail {

/// One row of a tensor environment, for what takes environments one at a time.
class TensorRow : public AnyEnvironment {
 public:
  static constexpr bool kIsPlentiful = true;

  TensorRow(std::shared_ptr<const TensorEnv> environment, bool draws);

  const TensorEnv& environment() const { return *environment_; }
  Spec spec() const override { return environment_->spec(); }
  void reset(Rng& rng, Out observation) override;
  Step step(In action, Rng& rng, Out observation) override;
  void set_task(In task) override { task_.assign(task.begin(), task.end()); }
  bool can_draw() const override { return draws_; }
  void draw(Frame& frame) override;
  std::shared_ptr<Batch> whole_batch(int64_t count, uint64_t seed, Device device) const override;

 private:
  struct Running;

  std::shared_ptr<const TensorEnv> environment_;
  bool draws_;
  Task task_;
  std::shared_ptr<Running> running_;  ///< From the first reset on
};

template <std::derived_from<TensorEnv> Environment>
class Erased<Environment> : public TensorRow {
 public:
  template <class Make>
  explicit Erased(Make& make)
      : TensorRow(std::make_shared<Environment>(make()),
                  !std::is_same_v<decltype(&Environment::draw), decltype(&TensorEnv::draw)>) {}
};

}  // namespace detail
}  // namespace pullback
