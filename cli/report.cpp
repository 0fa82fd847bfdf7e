#include <iostream>

#include <pullback/cli/report.h>
#include <pullback/runs/report/report.h>

namespace pullback::cli {

ExitStatus report(const ReportArguments& arguments) {
  const std::vector<std::filesystem::path> folders(arguments.folders.begin(), arguments.folders.end());
  std::filesystem::path file = arguments.out;
  if (file.empty()) file = report_path(folders.size() == 1 ? folders[0] : "");
  for (const std::string& note : write_report(folders, file)) std::cerr << "Warning: " << note << '\n';
  std::cout << "Wrote " << file.string() << '\n';
  return kDone;
}

}  // namespace pullback::cli
