#include <algorithm>
#include <map>

#include <pullback/engine/compile/schedule.h>
#include <pullback/engine/compile/timers.h>
#include <pullback/engine/support/stopwatch.h>
#include <pullback/kernels/cost.h>
#include <pullback/kernels/error.h>

namespace pullback::detail {
namespace {

/// A map is named by its ops alone, because its whole program is too long for a table.
std::string label_of(const kernels::Kernel& kernel) {
  const auto* map = std::get_if<kernels::Map>(&kernel);
  if (map == nullptr) return text(kernel);
  std::string ops;
  for (const kernels::Term& term : map->terms) {
    if (term.kind == kernels::Term::Kind::formula) ops += text(' ', info(term.op).name);
    if (term.kind == kernels::Term::Kind::cast) ops += text(' ', name_of(term.dtype));
    if (term.kind == kernels::Term::Kind::where) ops += " where";
  }
  return text("map ", map->count, ops.empty() ? " copy" : ops);
}

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  // Of two, the lower, since a plan's first run is cold.
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double seconds_to_read_clock() {
  std::vector<double> laps(101);
  Stopwatch clock;
  for (double& lap : laps) lap = clock.lap();
  return median(laps);
}

}  // namespace

struct PlanTimers::Record {
  PlanProfile profile;
  std::vector<size_t> step_of_launch{};
  std::vector<std::vector<double>> samples{};  ///< For each step, its seconds in the latest sampled runs
  TaskGraph tasks{};
};

/// Reading the clock takes as long as a small step, so only some runs are timed step by step. Those use one
/// thread, so they are rarer in a shared plan.
class PlanTimers::Timed final : public Executable {
 public:
  Timed(std::unique_ptr<Executable> plain, Device device, std::shared_ptr<Record> record)
      : plain_(std::move(plain)), device_(device), record_(std::move(record)) {}

  std::optional<size_t> run(std::span<void* const> slots) override {
    constexpr int64_t kPeriod = 31, kFirst = 3;
    const int64_t earlier = record_->profile.runs++;
    const Stopwatch whole;
    const std::optional<size_t> failed =
        earlier < kFirst || earlier % (kPeriod * record_->profile.threads) == 0 ? sample(slots)
                                                                                : plain_->run(slots);
    if (!device_.is_host()) device_.pipeline([] {});
    record_->profile.seconds += whole.seconds();
    return failed;
  }

  std::optional<size_t> wait() override { return plain_->wait(); }

  std::optional<size_t> run_stepwise(std::span<void* const> slots,
                                     const std::function<void()>& between) override {
    return plain_->run_stepwise(slots, between);
  }

 private:
  std::optional<size_t> sample(std::span<void* const> slots) {
    constexpr size_t kMostSamples = 101;
    std::vector<double> laps;
    laps.reserve(record_->step_of_launch.size() + 1);
    Stopwatch clock;
    const std::optional<size_t> failed = plain_->run_stepwise(slots, [&] { laps.push_back(clock.lap()); });
    const size_t place = sampled_++ % kMostSamples;
    for (std::vector<double>& samples : record_->samples) {
      samples.resize(std::min(sampled_, kMostSamples));
      samples[place] = 0;
    }
    for (size_t i = 1; i < laps.size(); ++i)
      record_->samples[record_->step_of_launch[i - 1]][place] += laps[i];
    return failed;
  }

  std::unique_ptr<Executable> plain_;
  Device device_;
  std::shared_ptr<Record> record_;
  size_t sampled_ = 0;
};

std::unique_ptr<Executable> PlanTimers::attach(std::unique_ptr<Executable> plain, Device device,
                                               const std::string& name, const std::vector<Launch>& launches,
                                               const TaskGraph& tasks, double compile_seconds) {
  auto record = std::make_shared<Record>(Record{{.name = name, .compile_seconds = compile_seconds}});
  std::vector<StepProfile>& steps = record->profile.steps;
  std::map<std::string, size_t> places;
  for (const Launch& launch : launches) {
    const auto [entry, is_new] = places.emplace(label_of(launch.kernel), steps.size());
    if (is_new) steps.push_back({entry->first});
    const kernels::Cost cost = kernels::cost(launch.kernel);
    StepProfile& step = steps[entry->second];
    ++step.launches;
    step.flops += cost.flops;
    step.bytes += cost.bytes;
    record->step_of_launch.push_back(entry->second);
  }
  record->samples.resize(steps.size());
  record->tasks = tasks;
  record->profile.threads = lanes_of(tasks);
  const std::scoped_lock lock(mutex_);
  return std::make_unique<Timed>(std::move(plain), device, records_.emplace_back(std::move(record)));
}

std::vector<PlanProfile> PlanTimers::profiles() const {
  std::map<std::string, Record> alike;
  for (const std::shared_ptr<Record>& record : records_) {
    std::string key = record->profile.name;
    for (const StepProfile& step : record->profile.steps) key += text('\n', step.launches, step.kernel);
    const auto [entry, is_new] = alike.emplace(key, *record);
    if (is_new) continue;
    auto& [profile, step_of_launch, samples, tasks] = entry->second;
    profile.runs += record->profile.runs;
    profile.seconds += record->profile.seconds;
    profile.compile_seconds += record->profile.compile_seconds;
    for (size_t i = 0; i < samples.size(); ++i)
      std::ranges::copy(record->samples[i], std::back_inserter(samples[i]));
  }
  const double reading = seconds_to_read_clock();
  std::vector<PlanProfile> profiles;
  for (const auto& [key, record] : alike) {
    PlanProfile& plan = profiles.emplace_back(record.profile);
    std::vector<StepProfile>& steps = plan.steps;
    for (size_t i = 0; i < steps.size(); ++i)
      steps[i].seconds =
          std::max(median(record.samples[i]) - reading * static_cast<double>(steps[i].launches), 0.0);
    std::vector<double> launch_seconds;
    for (const size_t step : record.step_of_launch)
      launch_seconds.push_back(steps[step].seconds / static_cast<double>(steps[step].launches));
    const compiler::Parallelism limits = compiler::parallelism(record.tasks, launch_seconds);
    plan.work_seconds = limits.work, plan.serial_seconds = limits.serial,
    plan.critical_seconds = limits.critical_path;
    std::ranges::sort(steps, std::greater(), &StepProfile::seconds);
  }
  std::ranges::sort(profiles, std::greater(), &PlanProfile::seconds);
  return profiles;
}

}  // namespace pullback::detail
