#pragma once

#include <filesystem>

#include <pullback/algos/spdl.h>

// A teacher's distribution alone, in the file that TeachMyAgent uses: a NumPy vector of float32.
namespace pullback {

/// Adds ".npy" to a name that lacks it, as NumPy does.
void save_teacher_weights(const SelfPacedTeacher& teacher, const std::filesystem::path& file);
/// Takes the name that was given to `save_teacher_weights`, or the file's own. It accepts float64 too.
void load_teacher_weights(SelfPacedTeacher& teacher, const std::filesystem::path& file);

}  // namespace pullback
