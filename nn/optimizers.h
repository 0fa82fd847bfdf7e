#pragma once

#include <pullback/engine/named.h>
#include <pullback/nn/schedule.h>

namespace pullback {

/// The defaults are the paper's. A value out of range is an `InputError`.
struct AdamOptions {
  Schedule lr = 1e-3;
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  double weight_decay = 0;  ///< Shrinks the weights directly, as in AdamW
  double l2 = 0;            ///< Adds this multiple of the weights to the gradient, after clipping
  double max_norm = 0;      ///< Scales the group's gradients down to this joint norm; 0 is off
};

/// The defaults give plain gradient descent.
struct SgdOptions {
  Schedule lr = 1e-2;
  double momentum = 0;
  double weight_decay = 0, l2 = 0, max_norm = 0;  ///< As for Adam
};

/// Parameters that share their settings, and are clipped together.
template <class Options>
struct ParameterGroup {
  Variables parameters;
  Options options{};
};

/// What optimisers share: checking, clipping, decay and schedules.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  /// Takes exactly one gradient for each parameter, and returns their joint norm before clipping, as float64.
  /// If one is not finite, it throws `NonFiniteError` and changes nothing.
  Tensor step(const Tensors& gradients);

  /// Moves the schedules to this share of training. Needed before each step if a rate is not constant.
  void set_progress(double progress);

  int64_t steps() const;
  /// What the latest step was given, by parameter name; zeros before the first. They are not part of the
  /// state.
  Tensors gradients() const;
  /// All that is needed to continue, apart from the parameters themselves.
  const Variables& state() const { return state_; }

 private:
  friend class Adam;
  friend class Sgd;

  struct Group {
    Variables parameters;
    ScheduledValue lr;
    double weight_decay, l2, max_norm;
  };

  template <class Options>
  explicit Optimizer(const std::vector<ParameterGroup<Options>>& groups) : Optimizer(device_of(groups)) {
    for (const auto& [parameters, options] : groups) {
      add_group(parameters, options.lr, options.weight_decay, options.l2, options.max_norm);
    }
  }

  /// Gives each of a group's parameters a variable of zeros, "<slot>.<parameter>" in the state.
  void add_slot(const std::string& slot, const Variables& parameters);

  /// What to subtract from a parameter. `lr` and `step`, which counts from 1, are float64.
  virtual Tensor movement(size_t group, const std::string& name, const Tensor& gradient, const Tensor& lr,
                          const Tensor& step) = 0;

  template <class Options>
  static Device device_of(const std::vector<ParameterGroup<Options>>& groups) {
    if (groups.empty() || groups[0].parameters.size() == 0) fail("an optimiser needs at least one parameter");
    return groups[0].parameters.begin()->second.device();
  }

  explicit Optimizer(Device device);
  void add_group(const Variables& parameters, Schedule lr, double weight_decay, double l2, double max_norm);

  std::vector<Group> groups_;
  Variables parameters_, gradients_, state_;
  Variable steps_;
};

/// Adam (Kingma and Ba, 2015), which with `weight_decay` is AdamW. Its state is "steps", and "mean.<name>"
/// and "square.<name>" for each parameter.
class Adam final : public Optimizer {
 public:
  explicit Adam(const Variables& parameters, const AdamOptions& options = {});
  explicit Adam(std::vector<ParameterGroup<AdamOptions>> groups);

 private:
  Tensor movement(size_t group, const std::string& name, const Tensor& gradient, const Tensor& lr,
                  const Tensor& step) override;

  std::vector<ParameterGroup<AdamOptions>> settings_;
};

/// Gradient descent. With momentum, it steps by a velocity that is `momentum` times the last, plus the
/// gradient.
class Sgd final : public Optimizer {
 public:
  explicit Sgd(const Variables& parameters, const SgdOptions& options = {});
  explicit Sgd(std::vector<ParameterGroup<SgdOptions>> groups);

 private:
  Tensor movement(size_t group, const std::string& name, const Tensor& gradient, const Tensor& lr,
                  const Tensor& step) override;

  std::vector<ParameterGroup<SgdOptions>> settings_;
};

}  // namespace pullback
