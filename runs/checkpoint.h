#pragma once

#include <filesystem>

#include <pullback/algos/learner.h>

namespace pullback {

inline std::filesystem::path checkpoint_path(const std::filesystem::path& folder) {
  return folder / "checkpoint.safetensors";
}

/// All of a run's state. docs/files.md gives the format.
struct Checkpoint {
  Tensors agent, environments, run;
  /// Kept apart from the agent, so that it can be used without knowing the algorithm.
  Policy policy;
  std::map<std::string, std::string> metadata;

  /// Throws `InputError`, naming the file, if it is damaged or of a newer format.
  static Checkpoint load(const std::filesystem::path& folder, bool with_agent = true);
  /// Reads the agent's part straight into its variables. With a replay buffer, that is most of the file.
  static void load_agent(const std::filesystem::path& folder, const Variables& variables);
  void save(const std::filesystem::path& folder) const;

  /// Throws if its weights would mean something else to an agent with this policy, even with the right
  /// shapes.
  void require_fit(const Policy& other) const;
};

/// Gives a learner what the run in `folder` has learned. It must be built in the same way.
void load_learned(const std::filesystem::path& folder, const Learner& learner);

}  // namespace pullback
