#pragma once

#include <filesystem>

#include <pullback/algos/learner.h>
#include <pullback/algos/policy/file.h>
#include <pullback/runs/folder.h>

namespace pullback {

/// Of all that training needs beside what was learned. Raise it when that changes, and migrate older files as
/// they are read.
inline constexpr int kStateVersion = 2;

enum class FileKind : std::uint8_t { checkpoint, best, agent };

/// All of a run's state. docs/files.md gives the format. A `path` here is a file or a run's folder.
struct Checkpoint {
  Tensors agent, algorithm, run;
  /// Kept apart from the agent, so that it can be used without knowing the algorithm.
  Policy policy;
  Settings settings;
  std::map<std::string, std::string> metadata;

  /// Throws `InputError`, naming the file, if it is damaged or of a newer format.
  static Checkpoint load(const std::filesystem::path& path);
  /// The same, but the agent's part goes straight into the learner, because a replay buffer may not fit in
  /// memory twice. The file must agree with each of `settings` that it has. Then `use` gets the rest, and
  /// what it throws is blamed on the file too.
  static void load_into(const std::filesystem::path& path, Learner& learner, const Settings& settings,
                        const std::function<void(const Checkpoint&)>& use);
  void save(const std::filesystem::path& file, FileKind kind = FileKind::checkpoint) const;
};

/// The variables' own memory, to be saved without a copy.
Tensors in_place(const Variables& variables);

}  // namespace pullback
