#pragma once

#include <optional>
#include <string>
#include <vector>

namespace pullback::cli {

enum ExitStatus { kDone = 0, kFailed = 1, kBadInput = 2, kInterrupted = 130 };

struct TrainArguments {
  std::string algorithm, environment, config, out, init, resume, device = "cpu";
  std::vector<std::string> settings;
  std::optional<std::string> seed, steps;  ///< As text, so that 1e6 means what it does in a config file
  int threads = 0;
  bool profile = false, json = false;
};

struct EvalArguments {
  std::string folder;
  std::string episodes = "100", seed = "0";
  bool json = false;
};

struct ExportArguments {
  std::string folder{}, format{}, out{}, name = "policy";
};

struct AdaptArguments {
  ExportArguments result{.format = "safetensors"};
  std::vector<float> task;
  std::optional<int64_t> steps;
  std::string seed = "0";
  bool json = false;
};

ExitStatus list();
ExitStatus train(const TrainArguments& arguments);
ExitStatus eval(const EvalArguments& arguments);
ExitStatus export_policy(const ExportArguments& arguments);
ExitStatus adapt(const AdaptArguments& arguments);

/// Each algorithm's options, for `train --help`.
std::string options_help();

}  // namespace pullback::cli
