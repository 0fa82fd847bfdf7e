#include <algorithm>

#include <pullback/engine/files/files.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/envs/support/spaces_json.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/files/run_state.h>
#include <pullback/runs/prepare_training.h>
#include <pullback/runs/run.h>
#include <pullback/runs/stop_deadline.h>

namespace pullback {
namespace {

namespace fs = std::filesystem;

/// A kill between a run's first checkpoint and its config leaves something that is no run, and holds no work.
void clear_false_start(const fs::path& folder) {
  const FolderLock lock(folder);
  const auto is_there = [](const fs::path& file) { return exists(file); };
  if (!is_there(checkpoint_path(folder)) || std::ranges::count_if(run_files(folder), is_there) > 1) return;
  const std::optional<RunState> state = saved_run_state(folder);
  if (state && state->steps + state->pending_steps == 0) remove(checkpoint_path(folder));
}

RunContext context_of(const Config& config, uint64_t seed, const RunControl& control) {
  return {config.environment_type(),
          seed,
          control.device,
          control.threads,
          control.ranks,
          config.network,
          config.agent,
          config.agent_options()};
}

std::shared_ptr<Algorithm> build_for(const Config& config, const RunControl& control) {
  return config.algorithm_config().build(context_of(config, config.seed, control));
}

/// Chooses the folder if there is none, but only once nothing else can be refused.
std::shared_ptr<Algorithm> build_new_run(const Config& config, fs::path& folder, const fs::path& init,
                                         const RunControl& control) {
  require_same_run(config, control);
  if (control.ranks.is_first() && !folder.empty()) require_vacant(control.home / folder);
  std::shared_ptr<Algorithm> algorithm = build_for(config, control);
  require_time_to_learn(algorithm->learner(), config.steps);
  if (!init.empty()) load_learned(algorithm->learner(), control.home / init);
  folder = from_first(control.ranks, [&] {
    return (folder.empty() ? claim_numbered_folder(config, control.home) : folder).string();
  });
  return algorithm;
}

/// Throws `Interrupted` if it is told to stop meanwhile, since there is nothing to save yet.
std::shared_ptr<Algorithm> prepared(const RunControl& control,
                                    const std::function<std::shared_ptr<Algorithm>()>& prepare) {
  StopDeadline deadline(control.ranks.size() == 1 ? control.stop : nullptr);
  const Interrupter::Scope interruptible(&deadline);
  std::shared_ptr<Algorithm> algorithm = prepare();
  if (deadline.is_waiting()) throw Interrupted();
  return algorithm;
}

void write_spaces_of(const Config& config, const fs::path& folder) {
  const Spec spec = config.environment_type().spec();
  replace_file(spaces_path(folder), [&](std::ostream& out) {
    out << write_spaces({spec.observation, spec.action});
  });
}

TrainOptions options_for(const Config& config, const fs::path& folder, const RunControl& control,
                         bool resume) {
  return {.steps = config.steps,
          .out = control.home / folder,
          .resume = resume,
          .log_every = config.log_every,
          .checkpoint_seconds = config.checkpoint_seconds,
          .guards = config.guards,
          .evaluation = {config.is_evaluated() ? config.eval_episodes : 0, config.eval_every,
                         config.stop_return, config.environment_type(), static_cast<uint64_t>(config.seed)},
          .metadata = {{"algorithm", config.algorithm()}, {"environment", config.environment()}},
          .on_start =
              [&] {
                write_config(config, control.home / folder);
                if (!config.is_built_in()) write_spaces_of(config, control.home / folder);
                if (control.on_start) control.on_start(folder);
              },
          .on_progress = control.on_progress,
          .stop = control.stop};
}

}  // namespace

void write_config(const Config& config, const fs::path& folder) {
  replace_file(config_path(folder), [&](std::ostream& out) { out << config.to_toml(); });
}

void require_vacant(const fs::path& folder) {
  if (!exists(folder)) return;
  if (!is_directory(folder)) fail<InputError>(folder.string(), " is not a folder");
  if (!seed_folders(folder).empty())
    fail<InputError>(folder.string(),
                     " already holds runs of several seeds; choose another folder, or resume them");
  clear_false_start(folder);
  for (const fs::path& file : run_files(folder)) {
    if (!exists(file)) continue;
    fail<InputError>(folder.string(), " already holds ", file.filename().string(),
                     "; choose another folder, or resume the run");
  }
}

void require_same_run(const Config& config, const RunControl& control) {
  if (control.ranks.size() == 1) return;
  require_same(control.ranks, "their configuration", config.to_toml());
  require_same(control.ranks, "their CPU kernels (PULLBACK_CPU_KERNELS chooses them)",
               Device::cpu().description());
  require_same(control.ranks, "their devices", control.device.description());
}

std::shared_ptr<Algorithm> build_algorithm(const Config& config, Device device, ThreadPool* threads) {
  return build_for(config, {.device = device, .threads = threads});
}

fs::path claim_numbered_folder(const Config& config, const fs::path& home) {
  for (int number = 1;; ++number) {
    fs::path folder = fs::path("out") / text(config.algorithm(), '-', config.environment(), '-', number);
    if (create_folder(home / folder)) return folder;
  }
}

RunResult start_run(const Config& config, fs::path folder, const fs::path& init, const RunControl& control) {
  Progress progress;
  control.ranks.together([&] {
    const auto algorithm = prepared(control, [&] { return build_new_run(config, folder, init, control); });
    progress = train(*algorithm, options_for(config, folder, control, /*resume=*/false));
  });
  return {folder, progress};
}

fs::path create_run(const Config& config, fs::path folder, const fs::path& init, const RunControl& control) {
  control.ranks.together([&] {
    const auto algorithm = prepared(control, [&] { return build_new_run(config, folder, init, control); });
    prepare_training(*algorithm, options_for(config, folder, control, /*resume=*/false));
  });
  return folder;
}

Config run_config(const fs::path& folder) {
  refuse_several_seeds(folder);
  const bool is_file = is_regular_file(folder);
  const fs::path config = config_path(is_file ? folder.parent_path() : folder);
  std::error_code unreadable;
  if (!exists(config, unreadable) && !unreadable && (is_file || exists(metrics_path(folder), unreadable))) {
    fail<InputError>("cannot read ", config.string(), ": there is no such file. If a program of your own ",
                     "saved this, it can be exported, but must be scored, explained or resumed in code");
  }
  return Config::load(config);
}

RunResult resume_run(const Config& config, const fs::path& folder, const RunControl& control) {
  Progress progress;
  control.ranks.together([&] {
    require_same_run(config, control);
    if (is_regular_file(control.home / folder))
      fail<InputError>("only a run's folder can be resumed, and ", folder.string(),
                       " is a file; a new run can start from its weights");
    const auto algorithm = prepared(control, [&] {
      // Starting over is no substitute for a missing one, and a damaged one is refused before anything is
      // built.
      const TensorReader readable(checkpoint_path(control.home / folder));
      return build_for(config, control);
    });
    progress = train(*algorithm, options_for(config, folder, control, /*resume=*/true));
  });
  return {folder, progress};
}

Evaluation evaluate_run(const Config& config, const fs::path& folder, int64_t episodes, uint64_t seed,
                        ThreadPool* threads, int64_t max_steps) {
  const fs::path path = absolute(folder);
  const RunContext context =
      context_of(config, stream_key(seed, "evaluation"), {.threads = threads, .home = {}});
  return config.algorithm_config().evaluate(
      context, {Policy::load(path), [&](Learner& learner) { load_learned(learner, path); }},
      {.episodes = episodes, .seed = context.seed, .max_steps = max_steps});
}

Adaptation adapt_run(const Config& config, const fs::path& folder, const Task& task,
                     const AdaptOptions& how) {
  const fs::path path = absolute(folder);
  const std::shared_ptr<Algorithm> algorithm = build_algorithm(config, Device::cpu());
  load_learned(algorithm->learner(), path);
  return algorithm->adapt(task, how);
}

std::vector<CheckedCase> gradcheck_run(const Config& config, const fs::path& folder,
                                       const GradcheckOptions& options, Device device) {
  const std::shared_ptr<Algorithm> algorithm = build_algorithm(config, device);
  restore(*algorithm, folder);
  return gradcheck(*algorithm, options);
}

std::unique_ptr<Agent> trained_agent(const Config& config, const fs::path& folder) {
  const Policy policy = Policy::load(folder);
  std::unique_ptr<Agent> agent =
      config.algorithm_config().make_agent({{policy.observation_space(), policy.action_space()}, 1},
                                           context_of(config, config.seed, {.home = {}}));
  load_learned(*agent, folder);
  return agent;
}

std::vector<ExplainedLoss> explain_run(const Config& config, const fs::path& folder, ExplainOptions options,
                                       Device device) {
  const std::shared_ptr<Algorithm> algorithm = build_algorithm(config, device);
  const auto steps = static_cast<double>(restore(*algorithm, folder).steps);
  // At the very end a schedule may be 0, which no update used.
  options.progress = std::min(steps / static_cast<double>(config.steps), 0.99);
  return explain(*algorithm, options);
}

}  // namespace pullback
