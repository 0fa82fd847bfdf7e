#pragma once

#include <filesystem>
#include <optional>

#include <pullback/envs/space.h>
#include <pullback/nn/network.h>
#include <pullback/nn/normalizer.h>

namespace pullback {

class Encoder;
struct Spec;
namespace detail {
struct PolicyParts;
}

/// A trained agent's deterministic behaviour: raw observations in, the environment's actions out. A choice is
/// its number, as one float. If it was trained with action masks, each observation ends with its mask.
///
/// It is a traced graph with its weights, and never changes, so any number of threads may use one at once,
/// and copies are cheap. A program that only loads one and acts links none of the tensor engine.
class Policy {
 public:
  /// What a learner makes its policy of, on any device.
  struct Live {
    Network network;
    Tensors weights;  ///< The network's, and perhaps others
    Space action;
    bool squashes = false;  ///< Whether continuous outputs pass through tanh
    std::optional<Standardization> standardization{};
    Space observation{};   ///< By default a `Box` of the network's inputs
    std::string origin{};  ///< As in `Spec`
  };

  enum class Status : std::uint8_t {
    ok,
    wrong_size,  ///< The spans are not the same whole number of observations, states and actions
    not_finite,  ///< An observation or a state holds an infinity or a NaN
    overflow,    ///< The observations are so large, or so far from their space, that an action would have no
                 ///< meaning
    needs_scratch,   ///< `scratch` is shorter than `scratch_size()`
    needs_state,     ///< It has memory, so call `step`
    allows_nothing,  ///< A mask forbids every alternative of a choice
  };

  /// Throws `InputError` unless the parts fit each other, or if the network has an op that cannot be saved.
  static Policy snapshot(const Live& live);
  /// The same for a network that sees an environment through this encoder.
  static Policy snapshot(const Network& network, const Tensors& weights, const Encoder& encoder,
                         const Spec& spec, bool squashes = false);
  /// The first takes a file from `save`, a checkpoint or a run's folder, and the second such a file's
  /// contents. Both throw `InputError` if it is damaged.
  static Policy load(const std::filesystem::path& path);
  static Policy from_bytes(std::span<const std::byte> contents);
  void save(const std::filesystem::path& file) const;

  // With no move, no policy is ever empty.
  Policy(const Policy&) = default;
  Policy& operator=(const Policy&) = default;

  /// Takes one observation, or several end to end, and writes as many actions. It never allocates or locks.
  /// Only after an `overflow` does a failure leave any action changed.
  [[nodiscard]] Status act(std::span<const float> observations, std::span<float> actions,
                           std::span<float> scratch = {}) const noexcept;
  /// The same for any policy. It updates `state_size()` floats for each observation, which begin an episode
  /// as zeros.
  [[nodiscard]] Status step(std::span<const float> observations, std::span<float> states,
                            std::span<float> actions, std::span<float> scratch = {}) const noexcept;
  /// 0, unless its values are too large for the stack, as in an MLP whose layers are over 2048 wide.
  size_t scratch_size() const noexcept;

  /// The same for float32[..., observation size], on the host. It throws where those return a failure.
  Tensor operator()(const Tensor& observations, std::span<float> states = {}) const;

  const Space& observation_space() const noexcept;
  const Space& action_space() const noexcept;
  int64_t observation_size() const noexcept;
  int64_t action_size() const noexcept;
  int64_t state_size() const noexcept;
  /// How many of the observation's floats are the mask.
  int64_t mask_size() const noexcept;

  // The library's own
  explicit Policy(std::shared_ptr<const detail::PolicyParts> parts);
  const detail::PolicyParts& parts() const noexcept { return *parts_; }

 private:
  std::shared_ptr<const detail::PolicyParts> parts_;
};

}  // namespace pullback
