#pragma once

#include <filesystem>
#include <optional>

#include <pullback/envs/environment.h>
#include <pullback/nn/mlp.h>
#include <pullback/nn/normalizer.h>

namespace pullback {

/// Maps a network's [-1, 1] onto a box of actions. An element that lacks a bound is not scaled.
struct ActionScale {
  explicit ActionScale(const Space& space);

  /// In the environment's units, and clipped to its bounds.
  Tensor operator()(const Tensor& unit) const;

  std::vector<float> centre, radius, low, high;
};

/// A trained agent's deterministic behaviour: raw observations in, the environment's actions out. A discrete
/// action is its number, as one float.
///
/// It never changes, so any number of threads may use one at once, and copies are cheap. It holds plain
/// numbers, so a program that only loads one and acts links none of the tensor engine.
class Policy {
 public:
  struct Layer {
    std::vector<float> weight, bias;  ///< Inputs by outputs, and outputs
  };
  struct Parts {
    std::vector<Layer> layers;
    Activation activation;
    Space action;
    bool squashes = false;                ///< Whether continuous outputs pass through tanh
    std::vector<float> shift{}, scale{};  ///< Those of a `Standardization`, or empty
    std::string spaces{};                 ///< As in `Spec`
  };
  /// The same things as a learner holds them, on any device.
  struct Live {
    Mlp network;
    Tensors weights;
    Space action;
    bool squashes = false;
    std::optional<Standardization> standardization{};
    std::string spaces{};
  };

  enum class Status : std::uint8_t {
    ok,
    wrong_size,     ///< The spans are not the same whole number of observations and actions
    not_finite,     ///< An observation holds an infinity or a NaN
    overflow,       ///< The observations are so large that an action would have no meaning
    needs_scratch,  ///< `scratch` is shorter than `scratch_size()`
  };

  /// Throws `InputError` unless the parts fit each other.
  explicit Policy(Parts parts);
  static Policy snapshot(const Live& live);
  // With no move, no policy is ever empty.
  Policy(const Policy&) = default;
  Policy& operator=(const Policy&) = default;

  /// These three are defined in runs/. The first takes a file from `save`, a checkpoint or a run's folder,
  /// and the second such a file's contents. Both throw `InputError` if it is damaged.
  static Policy load(const std::filesystem::path& path);
  static Policy from_bytes(std::span<const std::byte> contents);
  void save(const std::filesystem::path& file) const;

  /// Takes one observation, or several end to end, and writes as many actions. It never allocates or locks.
  /// Only after an `overflow` does a failure leave any action changed.
  [[nodiscard]] Status act(std::span<const float> observations, std::span<float> actions,
                           std::span<float> scratch = {}) const noexcept;
  /// 0, unless a layer is over 2048 wide and so too large for `act` to keep on the stack.
  size_t scratch_size() const noexcept;

  /// The same function in tensor ops, which can be compiled. Takes float32[..., observation size].
  Tensor operator()(const Tensor& observations) const;

  int64_t observation_size() const noexcept { return sizes().front(); }
  int64_t action_size() const noexcept { return parts().action.size(); }
  /// The inputs, each hidden layer's width, and the outputs.
  const std::vector<int64_t>& sizes() const noexcept;
  /// What it was made from.
  const Parts& parts() const noexcept;

 private:
  class Runner;

  std::shared_ptr<const Runner> runner_;
};

}  // namespace pullback
