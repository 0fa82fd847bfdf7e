#pragma once

#include <pullback/algos/policy.h>
#include <pullback/engine/files/tensor_reader.h>
#include <pullback/engine/tensor_file.h>

// Every file that holds a policy stores it alike, so `Policy::load` reads them all. docs/files.md gives the
// format. Reading and writing are objects of their own, because only writing needs the engine.
namespace pullback {

inline constexpr const char* kFormatVersion = "1";

/// The policy's tensors and metadata, in a file that calls itself `format`. More may be added to it.
TensorFile policy_file(const Policy& policy, const char* format);
/// Opens a file, or the checkpoint in a run's folder.
TensorReader open_policy_file(const std::filesystem::path& path);
/// Throws `InputError`, naming the file, if it is damaged or of another version.
Policy read_policy(TensorReader& file);

}  // namespace pullback
