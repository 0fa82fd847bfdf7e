// pullback_gpu_counts CONFIG trains on the emulated GPU, and prints what its second iteration took. It exits
// with 1 if that is over the limits.
#include <cstdlib>
#include <iostream>
#include <numeric>

#include <emulator.h>
#include <unistd.h>

#include <pullback/runs/run.h>

namespace pullback {
namespace {

constexpr int64_t kMostLaunches = 80, kMostBytes = 25'000'000;

emulator::Counters settled() {
  Device::cuda().pipeline([] {});
  return emulator::counters();
}

/// Notes the counters whenever collecting ends, and whenever an update has.
class Watched final : public Algorithm {
 public:
  explicit Watched(Algorithm& inner) : Algorithm(inner.learner(), inner.traits()), inner_(inner) {}

  Collected collect(int64_t most_steps) override {
    const Collected collected = inner_.collect(most_steps);
    after_collecting = settled();
    return collected;
  }
  std::vector<Metric> take_metrics() override {
    after_updating = settled();
    return inner_.take_metrics();
  }
  Envs& envs() override { return inner_.envs(); }

  emulator::Counters after_collecting, after_updating;

 private:
  Algorithm& inner_;
};

/// The median over the graphs that ran in between, of what each moved since the one before.
int64_t usual_bytes_of_graph(const emulator::Counters& before, const emulator::Counters& after) {
  std::vector<int64_t> each(after.bytes_by_end_of_graph.size());
  std::adjacent_difference(after.bytes_by_end_of_graph.begin(), after.bytes_by_end_of_graph.end(),
                           each.begin());
  each.erase(each.begin(), each.begin() + std::ssize(before.bytes_by_end_of_graph));
  std::ranges::sort(each);
  return each.at(each.size() / 2);
}

bool count(const std::filesystem::path& file) {
  const Config config = Config::load(file);
  const std::shared_ptr<Algorithm> algorithm = build_algorithm(config, Device::cuda());
  Watched watched(*algorithm);
  std::atomic<bool> stop = false;
  std::vector<std::pair<emulator::Counters, int64_t>> rows;
  const auto note = [&](const Progress& progress) {
    if (!progress.metrics.empty()) rows.emplace_back(settled(), progress.updates);
    stop = rows.size() >= 2;
  };
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / text("pullback-counts-", getpid());
  const Progress end = train(
      watched, {.steps = config.steps, .out = folder, .report = false, .on_progress = note, .stop = &stop});
  remove_all(folder);
  for (const std::string& warning : end.warnings) std::cerr << warning << '\n';

  const auto& [first, earlier_updates] = rows.at(0);
  const auto& [second, updates] = rows.at(1);
  const emulator::Counters &collected = watched.after_collecting, &updated = watched.after_updating;
  const int64_t minibatches = updates - earlier_updates, launches = second.launches_run - first.launches_run,
                bytes = usual_bytes_of_graph(collected, updated);
  if (updated.graph_launches - collected.graph_launches >= 2 * minibatches)
    fail("most of the update's graphs are not whole minibatches, so their median says nothing");
  std::cout << R"({"launches_per_iteration": )" << launches << R"(, "bytes_per_minibatch": )" << bytes
            << R"(, "minibatches": )" << minibatches << R"(, "launches_to_collect": )"
            << collected.launches_run - first.launches_run << R"(, "bytes_to_collect": )"
            << collected.global_bytes - first.global_bytes << R"(, "bytes_to_update": )"
            << updated.global_bytes - collected.global_bytes << R"(, "most_shared_bytes": )"
            << second.most_dynamic_shared_bytes << "}\n";
  return end.warnings.empty() && launches <= kMostLaunches && bytes > 0 && bytes <= kMostBytes;
}

}  // namespace
}  // namespace pullback

int main(int count, char** arguments) try {
  setenv("PULLBACK_EMULATE_NO_RACES", "1", 1);
  return count == 2 && pullback::count(arguments[1]) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
