#include <csignal>
#include <iomanip>
#include <iostream>

#include <sched.h>

#include <pullback/cli/commands.h>
#include <pullback/cli/common.h>
#include <pullback/cli/progress_line.h>
#include <pullback/engine/files.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/checkpoint.h>
#include <pullback/runs/export_c.h>
#include <pullback/runs/run.h>

namespace pullback::cli {
namespace {

std::atomic<bool> interrupted = false;

/// The first signal asks the run to save and stop. A second one ends the program at once.
void stop_on_signals() {
  for (const int number : {SIGINT, SIGTERM}) {
    std::signal(number, [](int received) {
      interrupted = true;
      std::signal(received, SIG_DFL);
    });
  }
}

/// The cores that this process may run on, which can be far fewer than the machine has.
int usable_cores() {
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

void print_numbers(const std::string& name, const std::vector<double>& numbers) {
  std::cout << name << ':' << std::fixed << std::setprecision(2);
  for (const double number : numbers) std::cout << ' ' << number;
  std::cout << '\n';
}

/// A path as it must be typed into a shell.
std::string shell_word(const std::string& path) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("/._-").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(path, is_plain)) return path;
  std::string word = "'";
  for (const char c : path) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + '\'';
}

RunResult start_or_resume(const TrainArguments& arguments, const RunControl& control) {
  const bool resumes = !arguments.resume.empty();
  if (!resumes && arguments.environment.empty()) {
    fail<InputError>("train needs an algorithm and an environment, as in: pullback train ppo Pendulum-v1");
  }
  Config config = resumes ? run_config(arguments.resume) : Config(arguments.algorithm, arguments.environment);
  if (!arguments.config.empty()) config.merge(arguments.config);
  config.set_all(arguments.settings);
  if (arguments.seed) config.set("seed=" + *arguments.seed);
  if (arguments.steps) config.set("steps=" + *arguments.steps);
  return resumes ? resume_run(config, arguments.resume, control)
                 : start_run(config, arguments.out, arguments.init, control);
}

void print_profile(const Progress& progress) {
  const auto row = [&](const char* phase, double seconds) {
    std::cerr << text(std::left, std::setw(42), phase, std::right, std::fixed, std::setprecision(3),
                      std::setw(9), seconds, " s", std::setprecision(0), std::setw(5),
                      100 * seconds / progress.seconds, "%\n");
  };
  row("collecting (for MAML, with its gradients)", progress.collect_seconds);
  row("updating", progress.update_seconds);
  row("logging and saving", progress.seconds - progress.collect_seconds - progress.update_seconds);
}

using PolicyWriter = std::function<void(const Policy&)>;

/// Refuses a wrong format or place before any work is done.
PolicyWriter policy_writer(const ExportArguments& arguments) {
  const bool as_c = find_name("format", arguments.format, {"c", "safetensors"}) == 0;
  if (is_run_file(arguments.out))
    fail<InputError>(arguments.out, " is part of a run; export to another file");
  if (std::filesystem::is_directory(arguments.out))
    fail<InputError>(arguments.out, " is a folder; --out names the file to write");
  return [=](const Policy& policy) {
    if (!as_c) return policy.save(arguments.out);
    replace_file(arguments.out,
                 [header = to_c_header(policy, arguments.name)](std::ostream& out) { out << header; });
  };
}

}  // namespace

ExitStatus list() {
  const Device cpu = Device::cpu();
  const auto row = [](const std::string& name, const std::string& summary) {
    std::cout << "  " << std::left << std::setw(26) << name << summary << '\n';
  };
  std::cout << "Algorithms\n";
  for (const Algorithm& algorithm : algorithms()) row(algorithm.name, algorithm.summary);
  std::cout << "Environments\n";
  for (const BuiltInEnvironment& environment : built_in_environments())
    row(environment.name, environment.summary);
  std::cout << "Devices\n";
  row(cpu.name(), cpu.description());
  try {
    row("cuda", Device::cuda().description());
  } catch (const Error& missing) {
    row("(no cuda)", missing.what());
  }
  return kDone;
}

ExitStatus train(const TrainArguments& arguments) {
  stop_on_signals();
  ProgressLine line;
  ThreadPool threads(arguments.threads > 0 ? arguments.threads : usable_cores());
  const auto [folder, progress] =
      start_or_resume(arguments, {find_device(arguments.device), std::ref(line), &interrupted, &threads});
  line.finish(progress);
  if (progress.restarted_episodes && progress.steps > progress.resumed_steps) {
    std::cerr
        << "This environment cannot save an episode in progress, so the run resumed with new episodes.\n";
  }
  if (arguments.profile) print_profile(progress);
  const std::string word = shell_word(folder.string());
  if (arguments.json) {
    print_json({{"steps", progress.steps},
                {"updates", progress.updates},
                {"train_seconds", progress.seconds},
                {"out", folder.string()}});
  } else if (progress.finished()) {
    std::cout << "Trained for " << progress.steps << " steps and " << progress.updates
              << " updates. To score it: pullback eval " << word << '\n';
  }
  if (progress.finished()) return kDone;
  std::cerr << "Saved at step " << progress.steps << ". To continue: pullback train --resume " << word
            << '\n';
  return kInterrupted;
}

ExitStatus eval(const EvalArguments& arguments) {
  int64_t episodes = 0, seed = 0;
  set_option({"episodes", &episodes, {}, {1}}, arguments.episodes);
  set_option({"seed", &seed, {}}, arguments.seed);
  ThreadPool threads(usable_cores());
  const Evaluation result = evaluate_run(arguments.folder, episodes, seed, &threads);
  if (arguments.json) {
    nlohmann::json object{{"mean_return", result.mean_return},
                          {"episodes", result.episodes},
                          {"return_std", result.return_std},
                          {"mean_length", result.mean_length}};
    for (const auto& [name, value] : result.details)
      object[name] =
          value.rank() == 0 ? nlohmann::json(value.item()) : nlohmann::json(value.to_vector<double>());
    print_json(object);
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

ExitStatus adapt(const AdaptArguments& arguments) {
  int64_t seed = 0;
  set_option({"seed", &seed, {}}, arguments.seed);
  const PolicyWriter write = policy_writer(arguments.result);
  const auto [policy, returns] = adapt_run(arguments.result.folder, arguments.task, arguments.steps, seed);
  if (!arguments.result.out.empty()) write(policy);
  arguments.json ? print_json({{"return_after_steps", returns}})
                 : print_numbers("return_after_steps", returns);
  return kDone;
}

std::string options_help() {
  std::string help;
  for (const Algorithm& algorithm : algorithms()) {
    help += text("Settings of ", algorithm.name, ", before each environment's preset:\n");
    for (const OptionText& option : Config::describe_options(algorithm))
      help +=
          text("  ", option.name, " = ", option.value, "\n      ", option.help, " (", option.allowed, ")\n");
  }
  return help;
}

}  // namespace pullback::cli
