#pragma once

#include <pullback/algos/policy.h>
#include <pullback/engine/files/tensor_reader.h>
#include <pullback/engine/tensor_file.h>

// Every file that holds a policy stores it alike, so `Policy::load` reads them all. docs/files.md gives the
// format. Reading and writing are objects of their own, because only writing needs the engine.
namespace pullback {

/// Of the container, the policy and what was learned. Raise it only if an older reader would misread those.
inline constexpr int kFormatVersion = 1;
/// Of all else that training needs. Raise it when that changes, and migrate older files as they are read.
inline constexpr int kStateVersion = 2;

enum class FileKind : std::uint8_t { checkpoint, best, agent, policy };

/// The "format" in such a file's metadata.
inline const char* format_of(FileKind kind) {
  constexpr const char* kFormats[] = {"pullback checkpoint", "pullback best", "pullback agent",
                                      "pullback policy"};
  return kFormats[static_cast<int>(kind)];
}

/// Throws unless the file's "<what>_version" is from 1 to `newest`.
void require_version(const TensorReader& file, const char* what, int newest);

/// The policy's tensors and metadata. More may be added to it.
TensorFile policy_file(const Policy& policy, FileKind kind);
/// Opens a file, or the checkpoint in a run's folder.
TensorReader open_policy_file(const std::filesystem::path& path);
/// Throws `InputError`, naming the file, if it is damaged or of a newer format.
Policy read_policy(TensorReader& file);
/// Release 0.1 recorded neither a choice's first number, nor whether a box is of integers.
inline bool has_whole_action_space(const TensorReader& file) {
  return file.metadata.contains("policy.action_type");
}

}  // namespace pullback
