#pragma once

#include <pullback/algos/policy.h>
#include <pullback/envs/environment.h>

namespace pullback {

/// What a file of PyTorch's weights does not say.
struct ImportOptions {
  Activation activation;
  /// The linear layers in order, by their names before ".weight". By default they are Stable-Baselines3's
  /// actor's, or else all of the file's, in the order of the numbers in their names.
  std::vector<std::string> layers{};
  /// Whether the outputs pass through tanh and onto the bounds, and are not simply clipped. By default, only
  /// those of Stable-Baselines3's DDPG, TD3 and SAC do.
  std::optional<bool> squashes{};
  /// `VecNormalize`'s statistics of the observations, if it was trained behind that.
  std::vector<double> mean{}, variance{};
};

/// Takes over an MLP from a PyTorch state dict, saved as safetensors with any type of float.
Policy import_policy(const std::filesystem::path& file, const Spec& spec, const ImportOptions& options);

}  // namespace pullback
