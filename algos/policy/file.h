#pragma once

#include <pullback/algos/policy.h>
#include <pullback/engine/files/tensor_reader.h>
#include <pullback/engine/tensor_file.h>

// Every file that holds a policy stores it alike, as docs/files.md says. Only writing one needs the engine.
namespace pullback {

/// Of the container, the policy and what was learned. A file has the lowest whose readers would not misread
/// it.
inline constexpr int kFormatVersion = 2;
/// Where a run's folder has its policies and their spaces, and what the folders of several seeds' runs begin
/// with.
inline constexpr const char *kCheckpointName = "checkpoint.safetensors", *kBestName = "best.safetensors",
                            *kSpacesName = "spaces.json", *kSeedPrefix = "seed-";

/// Throws unless the file's "<what>_version" is from 1 to `newest`.
void require_version(const TensorReader& file, const char* what, int newest);

/// The policy's tensors and metadata, with this "format". More may be added to it.
TensorFile policy_file(const Policy& policy, const char* format);

/// Opens a file, or the checkpoint in a run's folder.
TensorReader open_policy_file(const std::filesystem::path& path);
/// Throws `InputError`, naming the file, if it is damaged or of a newer format.
Policy read_policy(TensorReader& file);

// For the reader alone

/// The same as `file.metadata.at(key)`, with a message.
const std::string& metadata_of(const TensorReader& file, const std::string& key);
/// The entry "policy.<name>", or null; and its values, which must have this shape.
const TensorReader::Entry* find_policy_tensor(const TensorReader& file, const std::string& name);
std::vector<float> read_policy_tensor(TensorReader& file, const std::string& name, const Shape& shape);
/// For a file with no graph, as release 0.1 wrote them.
Policy read_mlp_policy(TensorReader& file);

}  // namespace pullback
