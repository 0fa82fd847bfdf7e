#include <chrono>
#include <csignal>

#include <pullback/cli/progress_line.h>
#include <pullback/cli/seed_scores.h>
#include <pullback/cli/train.h>
#include <pullback/engine/profile.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/support/hardware.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/thread_pool.h>

namespace pullback::cli {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<int64_t> first_signal_time = 0;

/// The first signal asks the run to save and stop. Another ends the program at once, but only after a second,
/// because `timeout` and many schedulers signal a process and then its whole group.
void on_signal(int number) {
  const int64_t now = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  if (int64_t first = 0; first_signal_time.compare_exchange_strong(first, now) || now - first < 1000) {
    interrupted = true;
  } else {
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
}

void stop_on_signals() {
  interrupted = false;  // A host may run several commands.
  first_signal_time = 0;
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, on_signal);
#ifdef SIGUSR1
  std::signal(SIGUSR1, on_signal);  // mpirun passes it on, but follows the other two with a kill.
  std::signal(SIGXFSZ, SIG_IGN);    // A limit on the size of files then fails a write, which names the file.
#endif
}

/// A path as it must be typed into a shell.
std::string shell_word(const std::string& path) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("/._-:").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(path, is_plain)) return path;
  std::string word = "'";
  for (const char c : path) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + '\'';
}

void print_profile(const Progress& progress, const Profile& plans) {
  const auto row = [&](const std::string& phase, double seconds) {
    std::cerr << text(std::left, std::setw(56), phase, std::right, std::fixed, std::setprecision(3),
                      std::setw(9), seconds, " s", std::setprecision(0), std::setw(6),
                      100 * seconds / progress.seconds, "%\n");
  };
  const auto shared_rows = [&](const Traffic& traffic) {
    if (traffic.exchanges == 0) return;
    row("  rank 0's share of the work", traffic.working_seconds);
    row(text("  waiting in ", traffic.exchanges, " exchanges of ", traffic.bytes, " bytes in all"),
        traffic.waiting_seconds);
  };
  row("collecting (and a meta-learner's gradients)", progress.collect_seconds);
  shared_rows(progress.collect_traffic);
  row("updating", progress.update_seconds);
  shared_rows(progress.update_traffic);
  row("logging and saving", progress.seconds - progress.collect_seconds - progress.update_seconds);
  std::cerr << '\n' << plans;
}

void amend(Config& config, const TrainArguments& arguments) {
  if (!arguments.config.empty()) config.merge(arguments.config);
  config.set_all(arguments.settings);
  if (arguments.seed) config.set("seed=" + *arguments.seed);
  if (arguments.steps) config.set("steps=" + *arguments.steps);
}

Config config_of(const TrainArguments& arguments, const Outside& outside) {
  Config config = arguments.resume.empty()
                      ? outside.configure(arguments.algorithm, arguments.environment, arguments.init)
                      : outside.open(arguments.resume, /*resumes=*/true);
  amend(config, arguments);
  return config;
}

RunResult train_one(const TrainArguments& arguments, const RunControl& control, const Outside& outside) {
  const Config config = config_of(arguments, outside);
  return arguments.resume.empty() ? start_run(config, arguments.out, arguments.init, control)
                                  : resume_run(config, arguments.resume, control);
}

/// Values are parted by the commas that are outside brackets.
Grid grid_of(const std::vector<std::string>& sweeps) {
  Grid grid;
  for (const std::string& sweep : sweeps) {
    const size_t sign = sweep.find('=');
    if (sign == std::string::npos) fail<InputError>("--sweep takes KEY=A,B,..., but got '", sweep, '\'');
    std::vector<std::string>& values = grid.emplace_back(sweep.substr(0, sign), 1).second;
    int depth = 0;
    for (const char c : sweep.substr(sign + 1)) {
      depth += c == '[' ? 1 : c == ']' ? -1 : 0;
      c == ',' && depth == 0 ? values.emplace_back() : values.back() += c;
    }
  }
  return grid;
}

RunResult train_seeds(const TrainArguments& arguments, const RunControl& control, const Outside& outside) {
  if (arguments.profile) fail<InputError>("--profile times one run, and not several seeds");
  std::filesystem::path folder = arguments.resume;
  if (folder.empty()) {
    int64_t count = 0;
    set_option({"seeds", &count, {}, {1, kMostSeeds}}, arguments.seeds.value_or("1"));
    folder = create_seeds(config_of(arguments, outside), count, arguments.out, arguments.init, control,
                          grid_of(arguments.sweeps));
  }
  const auto extend = [&](Config& config) {
    if (arguments.steps && !arguments.resume.empty()) config.set("steps=" + *arguments.steps);
  };
  return {folder, resume_seeds(folder, extend, control, outside)};
}

void print_summary(const RunResult& run, const std::optional<SweepScores>& scores, bool as_json,
                   const Host& host, const std::string& again) {
  const auto& [folder, progress] = run;
  if (as_json) {
    nlohmann::json summary{{"steps", progress.steps},
                           {"updates", progress.updates},
                           {"train_seconds", progress.seconds},
                           {"out", folder.string()}};
    if (scores) summary.update(to_json(*scores));
    print_json(summary);
  } else if (scores) {
    std::cout << "Trained for " << progress.steps << " steps in all, in " << folder.string() << '\n';
    print(*scores);
  } else if (progress.finished()) {
    std::cout << "Trained for " << progress.steps << " steps and " << progress.updates
              << " updates. To score it: " << host.name << " eval " << shell_word(folder.string()) << again
              << '\n';
  }
}

}  // namespace

ExitStatus train(const TrainArguments& arguments, const Host& host) {
  if (arguments.resume.empty() && arguments.environment.empty())
    fail<InputError>("train needs an algorithm and an environment; '", host.name, " list' shows them");
  if (arguments.resume.empty() && !host.outside.flags.environment.empty())
    fail<InputError>("--env is for a run that exists; a new one takes ENV");
  host.outside.flags.threads = arguments.threads;
  const Ranks& ranks = host.ranks;
  stop_on_signals();
  ProgressLine line;
  ThreadPool threads(arguments.threads > 0 ? arguments.threads : own_cores(ranks));
  const RunControl control{.device = host.device(arguments.device, ranks),
                           .on_progress = std::ref(line),
                           .stop = &interrupted,
                           .threads = &threads,
                           .ranks = ranks};
  const bool has_seeds =
      arguments.seeds || !arguments.sweeps.empty() || !seed_folders(arguments.resume).empty();
  RunResult run;
  const auto work = [&] {
    run = has_seeds ? train_seeds(arguments, control, host.outside)
                    : train_one(arguments, control, host.outside);
  };
  Profile plans;
  if (arguments.profile) {
    plans = profile(work);
  } else {
    work();
  }

  const auto& [folder, progress] = run;
  line.finish(progress);
  if (progress.restarted_episodes && progress.steps > progress.resumed_steps)
    std::cerr << "The episodes in progress could not be continued, so the run resumed with new ones.\n";
  if (arguments.profile) print_profile(progress, plans);
  std::optional<SweepScores> scores;
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, SIG_DFL);  // Nothing is left to save.
  if (has_seeds && progress.finished()) {
    constexpr int64_t kSlowEpisodes = 20;
    const bool is_built_in = run_config(seed_folders(folder).at(0)).is_built_in();
    scores = evaluate_sweep(folder, is_built_in ? kEvalEpisodes : kSlowEpisodes, 0, threads, host, ranks);
  } else if (progress.finished() && host.has_python && !run_config(folder).is_built_in()) {
    report_with_video({folder}, report_path(folder), host);
  }
  const std::string& named =
      arguments.resume.empty() ? arguments.environment : host.outside.flags.environment;
  const std::string again = named.find(':') != std::string::npos ? " --env " + shell_word(named) : "";
  print_summary(run, scores, arguments.json, host, again);
  if (progress.finished()) return kDone;
  std::cerr << "Saved at step " << progress.steps << ". To continue: " << host.name << " train --resume "
            << shell_word(folder.string()) << again << '\n';
  return kInterrupted;
}

std::string options_help(const std::string& chosen) {
  std::vector<NamedAlgorithm> shown = algorithms();
  const auto is_chosen = [&](const NamedAlgorithm& algorithm) {
    return same_but_for_case(algorithm.name, chosen);
  };
  if (std::ranges::any_of(shown, is_chosen)) std::erase_if(shown, std::not_fn(is_chosen));
  std::string help;
  for (const NamedAlgorithm& algorithm : shown) {
    help += text("Settings of ", algorithm.name, ", before each environment's preset:\n");
    for (const OptionText& option : Config::describe_options(algorithm))
      help +=
          text("  ", option.name, " = ", option.value, "\n      ", option.help, " (", option.allowed, ")\n");
  }
  return help;
}

}  // namespace pullback::cli
