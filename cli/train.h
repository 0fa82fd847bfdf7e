#pragma once

#include <pullback/cli/commands.h>
#include <pullback/engine/ranks.h>

namespace pullback::cli {

struct TrainArguments {
  std::string algorithm, environment, config, out, init, resume, device = "cpu";
  std::vector<std::string> settings, sweeps;
  std::optional<std::string> seed, seeds,
      steps;  ///< As text, so that 1e6 means what it does in a config file
  int threads = 0;
  bool profile = false, json = false;
};

ExitStatus train(const TrainArguments& arguments, const Host& host);

/// Each algorithm's options, for `train --help`.
std::string options_help(const std::string& chosen);

}  // namespace pullback::cli
