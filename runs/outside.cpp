#include <pullback/runs/outside.h>

namespace pullback {

Config Outside::configure(const std::string& algorithm, const std::string& environment,
                          const std::filesystem::path& /*init*/) const {
  return {algorithm, environment};
}

Config Outside::open(const std::filesystem::path& folder, bool /*resumes*/) const {
  return run_config(folder);
}

Progress Outside::resume(const Config& config, const std::filesystem::path& folder,
                         const RunControl& control) const {
  return resume_run(config, folder, control).progress;
}

std::string Outside::record(const std::filesystem::path& /*folder*/,
                            const std::filesystem::path& /*file*/) const {
  return {};
}

}  // namespace pullback
