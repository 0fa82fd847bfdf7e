#pragma once

#include <filesystem>

#include <pullback/algos/learner.h>
#include <pullback/runs/files/policy_file.h>
#include <pullback/runs/folder.h>

namespace pullback {

/// All of a run's state. docs/files.md gives the format. A `path` here is a file or a run's folder.
struct Checkpoint {
  Tensors agent, practice, run;
  /// Kept apart from the agent, so that it can be used without knowing the algorithm.
  Policy policy;
  std::map<std::string, std::string> metadata;

  /// Throws `InputError`, naming the file, if it is damaged or of a newer format.
  static Checkpoint load(const std::filesystem::path& path);
  /// The same, but the agent's part goes straight into the learner, because a replay buffer may not fit in
  /// memory twice. Then `use` gets the rest, and what it throws is blamed on the file too.
  static void load_into(const std::filesystem::path& path, Learner& learner,
                        const std::function<void(const Checkpoint&)>& use);
  void save(const std::filesystem::path& file, FileKind kind = FileKind::checkpoint) const;
};

struct SavedCounts {
  int64_t steps, updates;
};

/// How far a run had come at its checkpoint; nothing if that cannot be read.
std::optional<SavedCounts> saved_counts(const std::filesystem::path& folder);

}  // namespace pullback
