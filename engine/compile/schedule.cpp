#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include <pullback/engine/compile/hazards.h>
#include <pullback/engine/compile/schedule.h>
#include <pullback/kernels/cost.h>

namespace pullback::compiler {
namespace {

/// A step below this is not worth a task of its own. Such steps gather in tasks of up to the second.
constexpr double kSmallSeconds = 1.5e-6, kGatheredSeconds = 10e-6;

bool can_fail(const Step& step) { return step.can_fail() || step.as<kernels::External>() != nullptr; }

class Scheduler {
 public:
  explicit Scheduler(const Program& program) : program_(program), hazards_(program) {}

  /// Adds steps [first, first + count), which are independent parts of one.
  void add(size_t first, size_t count) {
    const auto parts = std::span(program_.steps).subspan(first, count);
    std::vector<int> homes;
    for (const Step& step : parts) {
      const std::vector<int> sources = hazards_.sources(step), occupants = hazards_.occupants(step);
      std::set<int> before(sources.begin(), sources.end());
      before.insert(occupants.begin(), occupants.end());
      if (writes_variable(step) && !fallible_.empty()) before.insert(after_all_that_can_fail());
      // A user's kernels were never asked to be safe beside each other.
      if (step.as<kernels::External>() != nullptr && last_external_ >= 0) before.insert(last_external_);

      const double seconds = estimated_seconds(program_, step);
      const bool is_small = step.part.count == 1 && seconds < kSmallSeconds;
      const int lanes = step.part.count;
      if (step.part.index == 0 && !is_small) first_lane_ = first_lane(lanes, sources);
      const int home = is_small ? gathering_for(before) : open({lanes, first_lane_}, step.part.index);
      tasks_[home].launches.push_back(&step - program_.steps.data());
      notes_[home].seconds += seconds;
      for (const int earlier : before) order(earlier, home);
      homes.push_back(home);
      if (step.as<kernels::External>() != nullptr) last_external_ = home;
    }
    if (can_fail(parts[0])) fallible_.insert(homes.begin(), homes.end());
    hazards_.add(parts, homes);
  }

  TaskGraph finish() { return std::move(tasks_); }

 private:
  struct Notes {
    int lanes = 0, first_lane = 0;  ///< Of its step. A gathering of small steps has none of its own.
    double seconds = 0;
    std::set<int> predecessors{};
  };

  bool writes_variable(const Step& step) const {
    return std::ranges::any_of(step.outputs, [&](const Reference& output) {
      return program_.values[output.value].home == Home::variable;
    });
  }

  int open(const Notes& notes, int lane = 0) {
    tasks_.push_back({{}, (notes.first_lane + lane) % program_.threads});
    notes_.push_back(notes);
    return static_cast<int>(tasks_.size()) - 1;
  }

  void order(int earlier, int later) {
    if (earlier != later && notes_[later].predecessors.insert(earlier).second)
      tasks_[earlier].successors.push_back(later);
  }

  /// One task stands for them all, so that the edges do not grow with checks times variables.
  int after_all_that_can_fail() {
    if (fallible_.size() > 1) {
      const int all = open({});
      for (const int task : fallible_) order(task, all);
      fallible_ = {all};
    }
    return *fallible_.begin();
  }

  /// A step stays in the lanes that hold its inputs. A new branch takes the next lanes in turn.
  int first_lane(int lanes, const std::vector<int>& sources) {
    if (lanes == program_.threads) return 0;
    for (const int source : sources) {
      if (notes_[source].lanes == lanes) return notes_[source].first_lane;
    }
    return std::exchange(next_lane_, (next_lane_ + lanes) % program_.threads);
  }

  /// A small step joins the latest task that it must follow, unless that would hold up anything else.
  int gathering_for(const std::set<int>& before) {
    const auto has_room = [&](int task) {
      return notes_[task].lanes == 0 && notes_[task].seconds < kGatheredSeconds;
    };
    if (before.empty()) {
      if (beginning_ < 0 || !has_room(beginning_)) beginning_ = open({}, beginning_ < 0 ? 0 : ++next_lane_);
      return beginning_;
    }
    const int latest = *before.rbegin();
    // A chain of small steps stays in its lane. What follows a large one goes to the caller's.
    const int lane = notes_[latest].lanes == 0 ? tasks_[latest].lane : 0;
    if (!has_room(latest)) return open({}, lane);
    const auto is_awaited = [&](int task) {
      return task == latest || notes_[latest].predecessors.contains(task);
    };
    return tasks_[latest].successors.empty() || std::ranges::all_of(before, is_awaited) ? latest
                                                                                        : open({}, lane);
  }

  const Program& program_;
  Hazards hazards_;
  TaskGraph tasks_;
  std::vector<Notes> notes_;
  std::set<int> fallible_;
  int beginning_ = -1;  ///< Gathers the small steps that follow none
  int last_external_ = -1, first_lane_ = 0, next_lane_ = 0;
};

std::vector<double> estimates(const Program& program) {
  std::vector<double> seconds;
  for (const Step& step : program.steps) seconds.push_back(estimated_seconds(program, step));
  return seconds;
}

}  // namespace

double estimated_seconds(const Program& program, const Step& step) {
  constexpr double kLaunchSeconds = 30e-9, kProductFlops = 100e9, kOtherFlops = 15e9, kBytes = 50e9;
  kernels::Cost cost = kernels::cost(step.kernel);
  if (step.as<kernels::External>() != nullptr)
    cost.flops = static_cast<double>(program.values[step.outputs[0].value].count);
  return kLaunchSeconds +
         std::max(cost.flops / (step.as<kernels::Gemm>() != nullptr ? kProductFlops : kOtherFlops),
                  cost.bytes / kBytes);
}

int worthwhile_threads(const Program& program, int offered) {
  constexpr double kLeastSecondsEach = 40e-6;
  if (offered == 1 || !program.device.is_host()) return 1;
  const std::vector<double> seconds = estimates(program);
  return static_cast<int>(
      std::clamp<double>(std::reduce(seconds.begin(), seconds.end()) / kLeastSecondsEach, 1, offered));
}

TaskGraph schedule(const Program& program) {
  // A task's data has to come from other cores' caches.
  constexpr double kHandoverSeconds = 2.5e-6, kLeastGain = 1.25;
  if (program.threads == 1) return {};
  Scheduler scheduler(program);
  for (size_t first = 0, count = 0; first < program.steps.size(); first += count) {
    const Part& part = program.steps[first].part;
    count = part.follows ? 1 : part.count;
    scheduler.add(first, count);
  }
  TaskGraph tasks = scheduler.finish();
  std::vector<double> seconds = estimates(program);
  const double alone = std::reduce(seconds.begin(), seconds.end());
  for (const PlanTask& task : tasks) {
    if (!task.launches.empty()) seconds[task.launches[0]] += kHandoverSeconds;
  }
  const Parallelism shared = parallelism(tasks, seconds);
  return alone > kLeastGain * std::max(shared.critical_path, shared.work / lanes_of(tasks)) ? tasks
                                                                                            : TaskGraph{};
}

Parallelism parallelism(const TaskGraph& tasks, const std::vector<double>& seconds) {
  const double work = std::reduce(seconds.begin(), seconds.end());
  if (tasks.empty()) return {work, work, work};
  std::vector<double> starts(tasks.size());
  std::map<double, int> changes;  // In the number of tasks that are running
  for (size_t task = 0; task < tasks.size(); ++task) {
    double end = starts[task];
    for (const size_t launch : tasks[task].launches) end += seconds[launch];
    for (const int successor : tasks[task].successors) starts[successor] = std::max(starts[successor], end);
    ++changes[starts[task]], --changes[end];
  }
  Parallelism limits{work};
  int running = 0;
  for (const auto& [time, change] : changes) {
    if (running == 1) limits.serial += time - limits.critical_path;
    running += change;
    limits.critical_path = time;
  }
  return limits;
}

}  // namespace pullback::compiler
