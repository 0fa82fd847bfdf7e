#pragma once

#include <optional>
#include <string>
#include <vector>

#include <pullback/engine/support/hardware.h>
#include <pullback/runs/outside.h>

namespace pullback::cli {

enum ExitStatus { kDone = 0, kFailed = 1, kBadInput = 2, kInterrupted = 130 };

inline constexpr int64_t kEvalEpisodes = 100;

/// The program that is running, for the commands that need to know.
struct Host {
  std::string name;  ///< As its user types it
  Device (*cuda)(const Ranks&);
  Ranks ranks;
  Outside& outside;
  bool has_python;

  Device device(const std::string& device_name, const Ranks& sharing = {}) const {
    return find_device(device_name, sharing, cuda);
  }
};

struct EvalArguments {
  std::string folder, video;
  std::string episodes = std::to_string(kEvalEpisodes), seed = "0";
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

struct ReportArguments {
  std::vector<std::string> folders;
  std::string out;
};

ExitStatus list(const Host& host);
ExitStatus eval(const EvalArguments& arguments, const Host& host);
ExitStatus export_policy(const ExportArguments& arguments);
ExitStatus adapt(const AdaptArguments& arguments, const Host& host);
ExitStatus report(const ReportArguments& arguments, const Host& host);
void report_with_video(const std::vector<std::filesystem::path>& folders, const std::filesystem::path& file,
                       const Host& host);

}  // namespace pullback::cli
