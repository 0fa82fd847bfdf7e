#include <iomanip>
#include <iostream>

#include <pullback/cli/commands.h>
#include <pullback/cli/common.h>
#include <pullback/cli/seed_scores.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/support/hardware.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/export.h>
#include <pullback/runs/report/report.h>
#include <pullback/runs/run.h>

namespace pullback::cli {
namespace {

void print_numbers(const std::string& name, const std::vector<double>& numbers) {
  std::cout << name << ':' << std::fixed << std::setprecision(2);
  for (const double number : numbers) std::cout << ' ' << number;
  std::cout << '\n';
}

using PolicyWriter = std::function<void(const Policy&)>;

ExportFormat format_of(const ExportArguments& arguments) {
  if (!arguments.format.empty())
    return find_value<ExportFormat>("format", arguments.format, kExportFormatNames);
  const std::filesystem::path suffix = std::filesystem::path(arguments.out).extension();
  if (suffix == ".h") return ExportFormat::c;
  if (suffix == ".onnx") return ExportFormat::onnx;
  if (suffix == ".safetensors") return ExportFormat::safetensors;
  fail<InputError>(arguments.out, " does not end in .h, .onnx or .safetensors, so give --format");
}

/// Refuses a wrong format or place before any work is done.
PolicyWriter policy_writer(const ExportArguments& arguments) {
  const ExportFormat format = format_of(arguments);
  if (format != ExportFormat::safetensors && arguments.out.empty())
    fail<InputError>("--format ", arguments.format, " needs --out, the file to write");
  if (format != ExportFormat::c && arguments.name != ExportArguments().name)
    fail<InputError>("--name is only for --format c");
  require_place_for_output(arguments.out);
  return
      [=](const Policy& policy) { pullback::export_policy(policy, arguments.out, format, arguments.name); };
}

}  // namespace

ExitStatus list(const Host& host) {
  const Device cpu = Device::cpu();
  const auto row = [](const std::string& name, const std::string& summary) {
    std::cout << "  " << std::left << std::setw(26) << name << summary << '\n';
  };
  std::cout << "Algorithms\n";
  for (const NamedAlgorithm& algorithm : algorithms()) row(algorithm.name, algorithm.summary);
  std::cout << "Environments\n";
  for (const BuiltInEnvironment& environment : built_in_environments())
    row(environment.name, environment.summary);
  if (host.has_python) row("ID or module:function", "any of Gymnasium's, or a function that makes one");
  std::cout << "Devices\n";
  row(cpu.name(), cpu.description());
  try {
    if (host.cuda != nullptr) row("cuda", host.cuda({}).description());
  } catch (const Error& missing) {
    row("(no cuda)", missing.what());
  }
  return kDone;
}

ExitStatus eval(const EvalArguments& arguments, const Host& host) {
  int64_t episodes = 0, seed = 0;
  set_option({"episodes", &episodes, {}, {1}}, arguments.episodes);
  set_option({"seed", &seed, {}}, arguments.seed);
  ThreadPool threads(usable_cores());
  if (!seed_folders(arguments.folder).empty()) {
    if (!arguments.video.empty()) refuse_several_seeds(arguments.folder);
    const SweepScores scores = evaluate_sweep(arguments.folder, episodes, seed, threads, host);
    arguments.json ? print_json(to_json(scores)) : print(scores);
    return kDone;
  }
  if (!arguments.video.empty()) host.outside.record(arguments.folder, arguments.video);
  const Evaluation result = evaluate_run(host.outside.open(arguments.folder, /*resumes=*/false),
                                         arguments.folder, episodes, seed, &threads);
  if (arguments.json) {
    print_json(to_json(result.by_name()));
  } else {
    std::cout << std::fixed << std::setprecision(2) << "Mean return " << result.mean_return << " over "
              << result.episodes << (result.details.contains("return_after_steps") ? " tasks" : " episodes")
              << " (standard deviation " << result.return_std << ", mean length " << result.mean_length
              << ")\n";
    for (const auto& [name, value] : result.details) print_numbers(name, value.to_vector<double>());
  }
  return kDone;
}

ExitStatus export_policy(const ExportArguments& arguments) {
  const PolicyWriter write = policy_writer(arguments);
  write(Policy::load(arguments.folder));
  return kDone;
}

ExitStatus adapt(const AdaptArguments& arguments, const Host& host) {
  int64_t seed = 0;
  set_option({"seed", &seed, {}}, arguments.seed);
  const PolicyWriter write = policy_writer(arguments.result);
  const std::filesystem::path& folder = arguments.result.folder;
  const auto [policy, returns] = adapt_run(host.outside.open(folder, /*resumes=*/false), folder,
                                           arguments.task, {arguments.steps, static_cast<uint64_t>(seed)});
  if (!arguments.result.out.empty()) write(policy);
  arguments.json ? print_json({{"return_after_steps", returns}})
                 : print_numbers("return_after_steps", returns);
  return kDone;
}

void report_with_video(const std::vector<std::filesystem::path>& folders, const std::filesystem::path& file,
                       const Host& host) {
  const bool lacks_video =
      folders.size() == 1 && exists(config_path(folders[0])) && !exists(video_path(folders[0]));
  const std::string failure =
      lacks_video && !host.outside.flags.skips_video ? host.outside.record(folders[0]) : "";
  std::vector<std::string> notes = write_report(folders, file, host.outside);
  if (!failure.empty()) notes.push_back(failure);
  for (const std::string& note : notes) std::cerr << "Warning: " << note << '\n';
}

ExitStatus report(const ReportArguments& arguments, const Host& host) {
  const std::vector<std::filesystem::path> folders(arguments.folders.begin(), arguments.folders.end());
  std::filesystem::path file = arguments.out;
  if (file.empty()) file = report_path(folders.size() == 1 ? folders[0] : "");
  report_with_video(folders, file, host);
  std::cout << "Wrote " << file.string() << '\n';
  return kDone;
}

}  // namespace pullback::cli
