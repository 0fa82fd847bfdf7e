#pragma once

#include <pullback/cli/commands.h>

// The commands that look at gradients.
namespace pullback::cli {

struct GradcheckArguments {
  std::string algorithm, environment, device = "cpu";
  std::vector<std::string> settings;
  int order = 3;
  bool json = false;
};

struct ExplainArguments {
  std::string folder, dot, device = "cpu";
  bool updated = false, plan = false, json = false;
};

ExitStatus gradcheck(const GradcheckArguments& arguments, const Host& host);
ExitStatus explain(const ExplainArguments& arguments, const Host& host);

}  // namespace pullback::cli
