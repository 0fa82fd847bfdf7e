#include <algorithm>

#include <pullback/engine/files.h>
#include <pullback/runs/checkpoint.h>
#include <pullback/runs/maml_recipe.h>
#include <pullback/runs/metrics_file.h>
#include <pullback/runs/run.h>

namespace pullback {
namespace {

namespace fs = std::filesystem;

fs::path config_path(const fs::path& folder) { return folder / "config.toml"; }

std::vector<fs::path> run_files(const fs::path& folder) {
  return {config_path(folder), checkpoint_path(folder), metrics_path(folder)};
}

void write_config(const Config& config, const fs::path& folder) {
  replace_file(config_path(folder), [&](std::ostream& out) { out << config.to_toml(); });
}

fs::path claim_numbered_folder(const Config& config) {
  for (int number = 1;; ++number) {
    fs::path folder = fs::path("out") / text(config.algorithm(), '-', config.environment(), '-', number);
    if (create_folder(folder)) return folder;
  }
}

/// A config, brought to life.
struct LiveRun {
  LiveRun(const Config& settings, const RunControl& control)
      : config(settings), practice(build_practice(config, control.device, control.threads)) {}

  RunResult train_in(const fs::path& folder, const RunControl& control) const {
    practice->use_threads(control.threads);
    return {folder, train(*practice, {.steps = config.steps,
                                      .out = folder,
                                      .resume = true,
                                      .log_every = config.log_every,
                                      .checkpoint_seconds = config.checkpoint_seconds,
                                      .guards = config.guards,
                                      .metadata = {{"algorithm", config.algorithm()},
                                                   {"environment", config.environment()}},
                                      .on_start = [&] { write_config(config, folder); },
                                      .on_progress = control.on_progress,
                                      .stop = control.stop})};
  }

  const Config& config;
  std::unique_ptr<Practice> practice;
};

}  // namespace

std::unique_ptr<Practice> build_practice(const Config& config, Device device, ThreadPool* threads) {
  return config.recipe().build(
      {config.environment_type(), static_cast<uint64_t>(config.seed), device, threads});
}

RunResult start_run(const Config& config, fs::path folder, const fs::path& init, const RunControl& control) {
  if (exists(folder) && !is_directory(folder)) fail<InputError>(folder.string(), " is not a folder");
  for (const fs::path& file : run_files(folder)) {
    if (folder.empty() || !exists(file)) continue;
    fail<InputError>(folder.string(), " already holds ", file.filename().string(),
                     "; choose another folder, or resume the run");
  }
  const LiveRun run(config, control);
  if (!init.empty()) load_learned(init, run.practice->learner());
  if (folder.empty()) folder = claim_numbered_folder(config);
  return run.train_in(folder, control);
}

Config run_config(const fs::path& folder) { return Config::load(config_path(folder)); }

RunResult resume_run(const Config& config, const fs::path& folder, const RunControl& control) {
  open_file(checkpoint_path(folder));  // Without it, starting over would wipe the metrics.
  return LiveRun(config, control).train_in(folder, control);
}

bool is_run_file(const fs::path& file) {
  const fs::path folder = file.parent_path();
  return exists(checkpoint_path(folder)) &&
         std::ranges::count(run_files(folder), folder / file.filename()) > 0;
}

Evaluation evaluate_run(const fs::path& folder, int64_t episodes, uint64_t seed, ThreadPool* threads) {
  const Config config = run_config(folder);
  return config.recipe().evaluate(
      folder, {config.environment_type(), stream_key(seed, "evaluation"), Device::cpu(), threads}, episodes);
}

Adaptation adapt_run(const fs::path& folder, const Task& task, std::optional<int64_t> steps, uint64_t seed) {
  const Config config = run_config(folder);
  const auto* recipe = dynamic_cast<const MamlRecipe*>(&config.recipe());
  if (recipe == nullptr)
    fail<InputError>(folder.string(), " was trained by ", config.algorithm(), ", and only maml's runs adapt");
  return recipe->adapt(folder, {config.environment_type(), seed}, task, steps);
}

}  // namespace pullback
