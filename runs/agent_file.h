#pragma once

#include <filesystem>

#include <pullback/algos/learner.h>

// A learner to and from the files of docs/files.md.
namespace pullback {

/// Gives a learner what a run has learned, from its folder or its best.safetensors. It must be built in the
/// same way. A file with only a policy gives the actor and the normaliser.
void load_learned(Learner& learner, const std::filesystem::path& path);

/// For a program that owns the loop: writes all that a learner needs to continue exactly. `Policy::load`
/// reads the file too.
void save_agent(const Learner& learner, const std::filesystem::path& file);
/// Takes such a file, a checkpoint or a run's folder. If it is damaged, or from a learner that was built
/// with other options than the seed, this throws `InputError` and changes nothing.
void load_agent(Learner& learner, const std::filesystem::path& path);

}  // namespace pullback
