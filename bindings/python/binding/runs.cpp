#include <csignal>

#include <pullback/bindings/python/binding/environments.h>
#include <pullback/cli/progress_line.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/runs/run.h>
#include <pullback/version.h>

namespace pullback::python {
namespace {

namespace fs = std::filesystem;

/// Asks a run to save and stop. Python's own handlers could not, because they wait until Python code runs.
class StopRequest {
 public:
  StopRequest() = default;
  StopRequest(const StopRequest&) = delete;
  StopRequest& operator=(const StopRequest&) = delete;
  ~StopRequest() { stop_listening(); }

  const std::atomic<bool>* flag() const { return &is_made_; }
  void make() { is_made_ = true; }

  /// Holds back the first signal, which makes the request. A second goes to the handler that was there
  /// before.
  void listen() {
    outer_ = listener.exchange(this);
    for (auto& [number, previous] : handlers_) sigaction(number, nullptr, &previous);
    for (const auto& [number, previous] : handlers_) {
      if (previous.sa_handler != SIG_IGN) std::signal(number, on_signal);
    }
  }

  /// Returns the signal that was held back, or 0.
  int stop_listening() {
    if (listener == this) {
      restore_handlers();
      listener = outer_;
    }
    return received_;
  }

 private:
  struct Handler {
    int number;
    struct sigaction previous {};
  };

  static void on_signal(int number) {
    StopRequest* const request = listener;
    if (request == nullptr) return;
    request->received_ = number;
    request->make();
    request->restore_handlers();
  }

  void restore_handlers() const {
    for (const auto& [number, previous] : handlers_) sigaction(number, &previous, nullptr);
  }

  static inline std::atomic<StopRequest*> listener = nullptr;
  StopRequest* outer_ = nullptr;
  Handler handlers_[2] = {{SIGINT}, {SIGTERM}};
  std::atomic<bool> is_made_ = false;
  std::atomic<int> received_ = 0;
};

/// Gives nothing if it was interrupted before there was a run.
std::optional<std::pair<fs::path, Progress>> train_run(const Config& config, const fs::path& home,
                                                       const fs::path& folder, const fs::path& init,
                                                       bool resumes, const std::string& device,
                                                       std::optional<int> threads, const Ranks& ranks,
                                                       bool shows_progress, const StopRequest& stop,
                                                       const std::function<void(const fs::path&)>& on_start,
                                                       const std::function<void(Progress)>& on_progress) {
  require_same(ranks, "their versions", PULLBACK_VERSION);
  require_same(ranks, "their calls", text(resumes ? "resume" : "train", "\ndevice=", device));
  ThreadPool pool(threads.value_or(own_cores(ranks)));
  ProgressLine line;
  const RunControl control{.device = find_device(device, ranks),
                           .on_progress =
                               [&](const Progress& progress) {
                                 if (shows_progress) line(progress);
                                 on_progress(progress);
                               },
                           .stop = stop.flag(),
                           .threads = &pool,
                           .on_start = on_start,
                           .ranks = ranks,
                           .home = home};
  try {
    const RunResult result =
        resumes ? resume_run(config, folder, control) : start_run(config, folder, init, control);
    if (shows_progress) line.finish(result.progress);
    return std::pair(result.folder, result.progress);
  } catch (const Interrupted&) {
    return std::nullopt;
  }
}

void bind_config(nb::module_& module) {
  nb::class_<Config>(module, "Config")
      .def(nb::init<const std::string&, const std::string&, bool>(), "algorithm"_a, "environment"_a,
           "has_discrete_actions"_a = false)
      .def_static("of_run", run_config)
      .def_prop_ro("algorithm", &Config::algorithm)
      .def_prop_ro("environment", &Config::environment)
      .def_prop_ro("is_built_in", &Config::is_built_in)
      .def("merge", [](Config& config, const fs::path& file) { config.merge(file); })
      .def(
          "set_network", [](Config& config, nb::handle make) { config.network = network_factory(make); },
          "make"_a.none())
      .def("set_all", &Config::set_all)
      .def("to_toml", [](const Config& config) { return config.to_toml(); })
      .def("supply", [](Config& config, const Spec& spec, const std::function<nb::object()>& make_player,
                        bool is_remote) { config.supply(from_players(spec, make_player, is_remote)); });
  module.def("needs_tasks",
             [](const std::string& algorithm) { return find_algorithm(algorithm).needs_tasks; });
  module.def("describe_options", [](const std::string& algorithm) {
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, value, help, allowed] : Config::describe_options(find_algorithm(algorithm)))
      rows.push_back({name, value, help, allowed});
    return rows;
  });
}

void bind_training(nb::module_& module) {
  nb::class_<StopRequest>(module, "StopRequest", nb::is_weak_referenceable())
      .def(nb::init<>())
      .def("make", &StopRequest::make)
      .def("listen", &StopRequest::listen)
      .def("stop_listening", &StopRequest::stop_listening);
  nb::class_<Progress>(module, "Progress")
      .def_ro("steps", &Progress::steps)
      .def_ro("total_steps", &Progress::total_steps)
      .def_ro("resumed_steps", &Progress::resumed_steps)
      .def_ro("updates", &Progress::updates)
      .def_ro("seconds", &Progress::seconds)
      .def_ro("mean_return", &Progress::mean_return)
      .def_ro("restarted_episodes", &Progress::restarted_episodes)
      .def("policy", [](const Progress& progress) { return progress.policy(); })
      .def_ro("warnings", &Progress::warnings)
      .def_prop_ro("metrics", [](const Progress& progress) { return by_name(progress.metrics); });
  module.def("train", train_run, "config"_a, "home"_a, "folder"_a, "init"_a, "resumes"_a, "device"_a,
             "threads"_a.none(), "ranks"_a, "shows_progress"_a, "stop"_a, "on_start"_a, "on_progress"_a,
             Uninterrupted());
  module.def("usable_cores", usable_cores);
  module.def("is_run_file", is_run_file);
  module.def("replace_file", [](const fs::path& file, const std::string& contents) {
    replace_file(file, [&](std::ostream& out) { out << contents; });
  });
}

void bind_scoring(nb::module_& module) {
  module.def(
      "evaluate",
      [](const Config& config, const fs::path& folder, int64_t episodes, uint64_t seed, int64_t max_steps) {
        ThreadPool pool(usable_cores());
        return evaluate_run(config, folder, episodes, seed, &pool, max_steps).by_name();
      },
      Unlocked());
  module.def(
      "adapt",
      [](const Config& config, const fs::path& folder, const Task& task, std::optional<int64_t> steps,
         uint64_t seed, bool measure) {
        const Adaptation result = adapt_run(config, folder, task, {steps, seed, measure});
        return std::pair(result.policy, result.returns);
      },
      "config"_a, "folder"_a, "task"_a, "steps"_a.none(), "seed"_a, "measure"_a, Unlocked());
}

}  // namespace

nb::dict by_name(const std::vector<Metric>& metrics) {
  nb::dict named;
  for (const auto& [name, value] : metrics) named[name.c_str()] = value;
  return named;
}

void bind_runs(nb::module_& module) {
  bind_config(module);
  bind_training(module);
  bind_scoring(module);
}

}  // namespace pullback::python
