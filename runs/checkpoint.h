#pragma once

#include <filesystem>

#include <pullback/algos/learner.h>

namespace pullback {

inline std::filesystem::path checkpoint_path(const std::filesystem::path& folder) {
  return folder / "checkpoint.safetensors";
}

inline std::filesystem::path best_path(const std::filesystem::path& folder) {
  return folder / "best.safetensors";
}

/// All of a run's state. docs/files.md gives the format. A `path` here is a file or a run's folder.
struct Checkpoint {
  Tensors agent, environments, run;
  /// Kept apart from the agent, so that it can be used without knowing the algorithm.
  Policy policy;
  std::map<std::string, std::string> metadata;

  /// Throws `InputError`, naming the file, if it is damaged or of a newer format.
  static Checkpoint load(const std::filesystem::path& path);
  /// The same, but the agent's part goes straight into the learner, because a replay buffer may not fit in
  /// memory twice. Then `use` gets the rest, and what it throws is blamed on the file too.
  static void load_into(const std::filesystem::path& path, const Learner& learner,
                        const std::function<void(const Checkpoint&)>& use);
  void save(const std::filesystem::path& file, const char* format = "pullback checkpoint") const;
};

/// Throws if the weights behind `policy` would mean something else to an agent with the other one, even with
/// the right shapes.
void require_fit(const Policy& policy, const Policy& other);

/// Gives a learner what a run has learned, from its folder or its best.safetensors. It must be built in the
/// same way.
void load_learned(const std::filesystem::path& path, const Learner& learner);

/// For a program that owns the loop: writes all that a learner needs to continue exactly. `Policy::load`
/// reads the file too.
void save_agent(const Learner& learner, const std::filesystem::path& file);
/// Takes such a file, a checkpoint or a run's folder. If it is damaged, or from a learner that was built
/// differently, this throws `InputError` and changes nothing.
void load_agent(const Learner& learner, const std::filesystem::path& path);

}  // namespace pullback
