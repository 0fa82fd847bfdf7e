#include <csignal>

#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>

#include <pullback/bindings/python/binding/environments.h>
#include <pullback/bindings/python/binding/outside.h>
#include <pullback/cli/command_line.h>
#include <pullback/cli/progress_line.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/runs/report/report.h>
#include <pullback/runs/seeds.h>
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

/// One call that trains, with all that it may be told but what to train.
struct Training {
  fs::path home;
  std::string device;
  std::optional<int> threads;
  Ranks ranks;
  bool shows_progress;
  const StopRequest* stop;
  std::function<void(const fs::path&)> on_start;
  std::function<void(Progress)> on_progress;

  /// Gives nothing if it was interrupted before there was a run.
  std::optional<std::pair<fs::path, Progress>> run(
      const char* call, const std::function<RunResult(const RunControl&)>& work) const {
    require_same(ranks, "their versions", PULLBACK_VERSION);
    require_same(ranks, "their calls", text(call, "\ndevice=", device));
    ThreadPool pool(threads.value_or(own_cores(ranks)));
    ProgressLine line;
    const auto tell = [&](const Progress& progress) {
      if (shows_progress) line(progress);
      on_progress(progress);
    };
    try {
      const RunResult result =
          work({find_device(device, ranks), tell, stop->flag(), &pool, on_start, ranks, home});
      if (shows_progress) line.finish(result.progress);
      return std::pair(result.folder, result.progress);
    } catch (const Interrupted&) {
      return std::nullopt;
    }
  }

  auto start(const Config& config, const fs::path& folder, const fs::path& init) const {
    return run("train", [&](const RunControl& control) { return start_run(config, folder, init, control); });
  }
  auto resume(const Config& config, const fs::path& folder) const {
    return run("resume", [&](const RunControl& control) { return resume_run(config, folder, control); });
  }
  auto create_sweep(Config& config, const Grid& grid, int64_t seeds, const fs::path& folder,
                    const fs::path& init) const {
    return run("sweep", [&](const RunControl& control) {
      return RunResult{create_seeds(std::move(config), seeds, folder, init, control, grid), {}};
    });
  }
  auto resume_sweep(const fs::path& folder, std::optional<std::string> steps, nb::handle outside) const {
    const auto extend = [&](Config& config) {
      if (steps) config.set("steps=" + *steps);
    };
    return run("sweep", [&](const RunControl& control) {
      return RunResult{folder, resume_seeds(folder, extend, control, PythonOutside(outside))};
    });
  }
};

/// A trained agent's distribution of actions.
struct Sampler {
  std::unique_ptr<Agent> agent;
  Generator generator;
};

void bind_config(nb::module_& module) {
  nb::class_<Config>(module, "Config")
      .def(nb::init<const std::string&, const std::string&>())
      .def(nb::init<const std::string&, const std::string&, const Spec&>())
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
      .def(
          "set_agent", [](Config& config, nb::handle make) { config.agent = agent_factory(make); },
          "make"_a.none())
      .def("supply", [](Config& config, const Spec& spec, nb::handle source,
                        int64_t fixed_count) { config.supply(from_source(spec, source, fixed_count)); })
      .def("supply_tensors", [](Config& config, const Spec& spec, nb::handle members) {
        config.supply(from_tensors(spec, members));
      });
  module.def("needs_tasks", [](const std::string& algorithm) {
    return !algorithm.starts_with(kFromPython) && find_algorithm(algorithm).needs_tasks;
  });
  module.def("describe_options", [](const std::string& algorithm) {
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, value, help, allowed] : Config::describe_options(find_algorithm(algorithm)))
      rows.push_back({name, value, help, allowed});
    return rows;
  });
}

void bind_training(nb::module_& module) {
  using Told =
      std::tuple<int64_t, int64_t, int64_t, int64_t, std::optional<double>, bool, std::vector<std::string>>;
  nb::class_<StopRequest>(module, "StopRequest", nb::is_weak_referenceable())
      .def(nb::init<>())
      .def("make", &StopRequest::make)
      .def("listen", &StopRequest::listen)
      .def("stop_listening", &StopRequest::stop_listening);
  nb::class_<Progress>(module, "Progress")
      .def("__getstate__",
           [](const Progress& p) {
             return Told(p.steps, p.total_steps, p.resumed_steps, p.updates, p.mean_return,
                         p.restarted_episodes, p.warnings);
           })
      .def("__setstate__",
           [](Progress* p, const Told& told) {
             new (p) Progress;
             std::tie(p->steps, p->total_steps, p->resumed_steps, p->updates, p->mean_return,
                      p->restarted_episodes, p->warnings) = told;
           })
      .def_ro("eval_return", &Progress::eval_return)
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
  nb::class_<Training>(module, "Training")
      .def(nb::init<fs::path, std::string, std::optional<int>, Ranks, bool, const StopRequest*,
                    std::function<void(const fs::path&)>, std::function<void(Progress)>>(),
           "home"_a, "device"_a, "threads"_a.none(), "ranks"_a, "shows_progress"_a, "stop"_a, "on_start"_a,
           "on_progress"_a)
      .def("start", &Training::start, Uninterrupted())
      .def("resume", &Training::resume, Uninterrupted())
      .def("create_sweep", &Training::create_sweep, Uninterrupted())
      .def("resume_sweep", &Training::resume_sweep, "folder"_a, "steps"_a.none(), "outside"_a,
           Uninterrupted());
  module.def("seed_folders", seed_folders);
  module.def("usable_cores", usable_cores,
             "How many cores this process may use, within any container's quota.");
  module.def("require_place_for_output",
             [](const std::filesystem::path& file) { require_place_for_output(file); });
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
  nb::class_<Sampler>(module, "Sampler")
      .def("__init__",
           [](Sampler* self, const Config& config, const fs::path& folder, uint64_t seed) {
             new (self) Sampler{trained_agent(config, folder), Generator(seed, "actions")};
           })
      .def("reseed", [](Sampler& sampler, uint64_t seed) { sampler.generator.reseed(seed); })
      .def("step", [](Sampler& sampler, const Tensor& observations,
                      const nb::ndarray<float, nb::c_contig, nb::device::cpu>& states) {
        return sampler.agent->sample_step(observations, {states.data(), states.size()}, sampler.generator);
      });
}

void bind_inspecting(nb::module_& module) {
  module.def(
      "explain_run",
      [](const Config& config, const fs::path& folder, bool updated) {
        std::vector<std::pair<std::string, Explanation>> all;
        for (const ExplainedLoss& loss : explain_run(config, folder, {updated}))
          all.emplace_back(loss.name, loss.explanation);
        return all;
      },
      Unlocked());
  module.def(
      "gradcheck_run",
      [](const Config& config, const fs::path& folder, int order) {
        std::vector<std::pair<std::string, Gradcheck>> all;
        for (const auto& [name, result] : gradcheck_run(config, folder, {.order = order, .compiled = true}))
          all.emplace_back(name, result);
        return all;
      },
      Unlocked());
  module.def(
      "write_report",
      [](const std::vector<fs::path>& folders, const fs::path& file, nb::handle outside) {
        return write_report(folders, file, PythonOutside(outside));
      },
      Unlocked());
  module.def("command_line", [](const std::vector<nb::bytes>& words, nb::handle outside) {
    std::vector<char*> arguments;
    for (const nb::bytes& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
    const WithoutGil unlocked;
    PythonOutside python(outside);
    return command_line(static_cast<int>(arguments.size()), arguments.data(),
                        {.cuda = Device::cuda, .outside = &python});
  });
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
  bind_inspecting(module);
}

}  // namespace pullback::python
