#include <set>

#include <pullback/engine/files/files.h>
#include <pullback/runs/outside.h>
#include <pullback/runs/report/page.h>
#include <pullback/runs/report/report.h>
#include <pullback/runs/report/reporter.h>

namespace pullback {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> runs_in(const fs::path& folder) {
  std::error_code error;
  if (!is_directory(folder, error))
    fail<InputError>(folder.string(), " is not a run: ", error ? error.message() : "it is not a folder");
  if (exists(metrics_path(folder), error)) return {folder};
  if (error) fail<InputError>("cannot read ", folder.string(), ": ", error.message());
  std::vector<fs::path> seeds = seed_folders(folder);
  if (seeds.empty())
    fail<InputError>(folder.string(), " is not a run: it holds neither metrics.csv nor runs named seed-N");
  return seeds;
}

/// A run that is named twice counts once.
std::vector<fs::path> distinct_runs(const std::vector<fs::path>& folders) {
  if (folders.empty()) fail<InputError>("a report needs at least one run");
  std::vector<fs::path> runs;
  std::set<fs::path> seen;
  for (const fs::path& folder : folders) {
    for (const fs::path& run : runs_in(folder)) {
      if (seen.insert(canonical(run)).second) runs.push_back(run);
      if (std::ssize(runs) > kMostSeeds) fail<InputError>("a report takes at most ", kMostSeeds, " runs");
    }
  }
  return runs;
}

/// Brings the learner back from its checkpoint, as `--resume` would.
std::string fresh_details(const fs::path& folder, const Outside& outside, std::vector<std::string>& notes) {
  const Config config = outside.open(folder, /*resumes=*/true);
  report::Reporter reporter(folder);
  reporter.inspect([&] { return explain_run(config, folder); });
  const std::shared_ptr<Algorithm> algorithm = build_algorithm(config, Device::cpu());
  Progress progress = restore(*algorithm, folder);
  progress.total_steps = config.steps;
  std::string details = reporter.details(algorithm.get(), progress);
  notes = reporter.notes();
  return details;
}

/// The run's own report has them unless the run has gone on since. It is also the only source for a learner
/// that another program made.
std::string details_of(const report::Group& group, const Outside& outside, std::vector<std::string>& notes) {
  const fs::path& folder = group.runs[0].folder;
  const report::DetailsLine earlier = report::read_details(report_path(folder));
  std::error_code not_a_file;
  const bool is_current =
      earlier.metrics_bytes == static_cast<int64_t>(file_size(metrics_path(folder), not_a_file));
  if (is_current || group.settings.empty()) return earlier.json;
  try {
    return fresh_details(folder, outside, notes);
  } catch (const std::exception& error) {
    notes.push_back(text("the report shows no new episode or gradients: ", error.what()));
    return earlier.json;
  }
}

}  // namespace

std::vector<std::string> write_report(const std::vector<fs::path>& folders, const fs::path& file) {
  return write_report(folders, file, {});
}

std::vector<std::string> write_report(const std::vector<fs::path>& folders, const fs::path& file,
                                      const Outside& outside) {
  const std::vector<report::Group> groups = report::group_runs(distinct_runs(folders));
  require_place_for_output(file, /*is_report=*/true);
  std::vector<std::string> notes;
  const std::string details =
      groups.size() == 1 ? details_of(groups[0], outside, notes) : report::DetailsLine().json;
  if (file.has_parent_path()) create_folder(file.parent_path());
  report::write_page(groups, details, file);
  return notes;
}

}  // namespace pullback
