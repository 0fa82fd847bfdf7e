#pragma once

#include <functional>
#include <string>

#include <pullback/envs/environment.h>

namespace pullback {

/// Tuned settings for an algorithm on an environment, as TOML. A second word in the algorithm is the choice
/// of a student, and its settings go over the first's.
struct Preset {
  std::string algorithm, environment, settings;
};

/// Adds one to this program's, in the place of any for the same pair, before any threads start.
void register_preset(Preset added);
/// The settings for a pair, which are empty if it has none.
std::string_view preset(std::string_view algorithm, std::string_view environment);
/// Those for an environment that has none of its own. They depend on its spaces.
std::string_view general_preset(std::string_view algorithm, const std::function<Spec()>& describe);

}  // namespace pullback
