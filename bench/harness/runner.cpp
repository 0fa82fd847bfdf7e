#include <iostream>
#include <set>

#include <benchmark/benchmark.h>

#include <pullback/bench/harness/clock.h>
#include <pullback/bench/harness/peaks.h>
#include <pullback/bench/harness/runner.h>
#include <pullback/kernels/error.h>

namespace pullback::bench {
namespace {

class Runner {
 public:
  void measure(benchmark::State& state, const Target& target, const Row& row) {
    try {
      make_ready(row);
      double seconds = 0;
      while (state.KeepRunningBatch(state.max_iterations))
        seconds = seconds_per_run(target.device, trial_.run, static_cast<int64_t>(state.max_iterations));
      add_rates(state.counters, seconds, peaks_.try_emplace(&target, target).first->second);
    } catch (const std::exception& error) {
      if (failed_.insert(&row).second) std::cerr << row.name << " FAILED: " << error.what() << '\n';
      state.SkipWithError(error.what());
    }
  }

  bool all_passed() const { return failed_.empty(); }

 private:
  /// A row is measured several times, perhaps in turns with others. Only one holds memory at a time.
  void make_ready(const Row& row) {
    if (ready_ == &row) return;
    ready_ = nullptr;
    trial_ = {};
    trial_ = row.prepare();
    if (!trial_.check) fail("the row has no check");
    trial_.run();
    if (!checked_.contains(&row)) trial_.check();
    checked_.insert(ready_ = &row);
  }

  void add_rates(benchmark::UserCounters& counters, double seconds, Peaks& peaks) const {
    const Work& work = trial_.work;
    if (work.flops > 0) counters["GFLOP/s"] = 1e-9 * work.flops / seconds;
    if (work.bytes > 0) counters["GB/s"] = 1e-9 * work.bytes / seconds;
    if (work.flops > 0 || work.bytes > 0) counters["%peak"] = 100 * peaks.seconds_for(work) / seconds;
    if (work.items > 0) counters[text("ns/", work.item)] = 1e9 * seconds / work.items;
  }

  const Row* ready_ = nullptr;
  Trial trial_;
  std::set<const Row*> checked_, failed_;
  std::map<const Target*, Peaks> peaks_;
};

}  // namespace

bool run_rows(std::span<const Target> targets, const Notes& notes) {
  for (const auto& [key, note] : notes) benchmark::AddCustomContext(key, note);
  Runner runner;
  for (const Target& target : targets) {
    for (const Row& row : target.rows) {
      benchmark::RegisterBenchmark(row.name.c_str(),
                                   [&](benchmark::State& state) { runner.measure(state, target, row); });
    }
  }
  const size_t selected = benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
  return selected > 0 && runner.all_passed();
}

}  // namespace pullback::bench
