#pragma once

#include <pullback/cli/commands.h>

namespace pullback::cli {

struct ReportArguments {
  std::vector<std::string> folders;
  std::string out;
};

ExitStatus report(const ReportArguments& arguments);

}  // namespace pullback::cli
