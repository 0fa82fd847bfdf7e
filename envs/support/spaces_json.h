#pragma once

#include <pullback/envs/space.h>

// The spaces.json of docs/files.md. A program that only acts links only the reader.
namespace pullback {

struct Spaces {
  Space observation, action;
};

/// Throws `InputError` if it is damaged or of a newer version, or if a space has more than `most_floats`.
Spaces read_spaces(const std::string& json, int64_t most_floats = 1 << 24);
std::string write_spaces(const Spaces& spaces);

}  // namespace pullback
