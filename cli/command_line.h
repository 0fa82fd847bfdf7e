#pragma once

#include <pullback/algos/registry.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/config/presets.h>

namespace pullback {

class Outside;

/// What a program adds to the command line.
struct Program {
  std::vector<BuiltInEnvironment> environments{};  ///< From `named_environment`
  std::vector<NamedAlgorithm> algorithms{};        ///< From `named_agent`
  std::vector<Preset> presets{};
  Device (*cuda)(const Ranks&) = nullptr;  ///< `Device::cuda`, if it links `pullback::cuda`
  /// They share `train`. Rank 0 alone runs any other command, and alone prints.
  Ranks ranks{};
  Outside* outside = nullptr;  ///< Python's
};

/// Registers those, runs a command of docs/training.md, and returns its exit status. Link `pullback::cli` to
/// call it.
int command_line(int argc, char** argv, const Program& program = {});

}  // namespace pullback
