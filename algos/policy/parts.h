#pragma once

#include <pullback/algos/policy.h>
#include <pullback/engine/frozen/interpreter.h>
#include <pullback/envs/support/spaces_json.h>

namespace pullback {

struct detail::PolicyParts {
  PolicyParts(FrozenGraph traced, Spaces both, std::string source, std::map<std::string, std::string> notes)
      : interpreter(std::move(traced)),
        spaces(std::move(both)),
        origin(std::move(source)),
        description(std::move(notes)) {}

  /// From the observation, and any state, to the action and the next state.
  const FrozenGraph& graph() const { return interpreter.graph(); }

  Interpreter interpreter;
  Spaces spaces;
  std::string origin;
  /// The network's. It has a "head" too if docs/files.md's recipe for an MLP gives the same actions as the
  /// graph.
  std::map<std::string, std::string> description;
};

using detail::PolicyParts;

}  // namespace pullback
