#include <algorithm>
#include <list>
#include <utility>

#include <pullback/engine/cuda/graph.h>
#include <pullback/engine/cuda/schedule.h>
#include <pullback/kernels/fused.h>

namespace pullback::cuda {
namespace {

/// A graph's failures, and what each launch's means. It outlives the graph if a pipeline still needs it.
struct Watch {
  Watch(Context& owner, Device device) : context(owner), memory(device, sizeof(Failures)) {
    context.fill_fault(fault(), false);
  }

  Failures* fault() const { return reinterpret_cast<Failures*>(memory.data()); }

  Context& context;
  Buffer memory;
  std::map<size_t, std::exception_ptr> failures;
};

/// The graphs that this thread's pipeline has yet to look at, if it is in one.
thread_local std::vector<std::shared_ptr<Watch>>* unwatched = nullptr;

/// Routines take turns along this much workspace, or as much as one needs, so that neighbours can share a
/// wave.
constexpr int64_t kSharedWorkspaceBytes = 64 << 20;

int64_t aligned(int64_t bytes) { return (bytes + 255) / 256 * 256; }

/// A plan's launches with their pointers filled in.
struct Recording {
  std::vector<void*> slots;
  std::vector<std::vector<void*>> arguments{};  ///< For each step
  std::vector<WaveLaunch> launches{};
  std::unique_ptr<Buffer> table{};
  std::unique_ptr<std::remove_pointer_t<cudaGraphExec_t>, decltype(&cudaGraphExecDestroy)> graph{
      nullptr, cudaGraphExecDestroy};

  void queue(cudaStream_t stream) const {
    for (const WaveLaunch& launch : launches) launch(table->data(), stream);
  }
};

template <class T>
std::unique_ptr<Buffer> uploaded(Device device, const std::vector<T>& items) {
  auto buffer = std::make_unique<Buffer>(device, items.size() * sizeof(T));
  if (!items.empty()) device.backend().upload(buffer->data(), items.data(), buffer->bytes());
  return buffer;
}

// A graph's pointers are frozen, so there is one for each set of arguments and results that keeps coming
// back, as those of a training loop do. Any others are copied through buffers of the plan's own.
class Graphs final : public Executable {
 public:
  Graphs(Context& context, Device device, const std::vector<Launch>& launches, std::span<const Slot> slots)
      : context_(context),
        device_(device),
        slots_(slots.begin(), slots.end()),
        is_used_(slots.size()),
        watch_(std::make_shared<Watch>(context, device)) {
    for (const Launch& launch : launches) {
      const bool is_fused = std::holds_alternative<kernels::Fused>(launch.kernel);
      Step& step = steps_.emplace_back(
          Step{launch,
               context.prepare(launch.kernel),
               {watch_->fault(), Fault::mark_of(is_fused ? 0 : launch.failures.begin()->first)}});
      step.constants = uploaded(device, step.routine.constants);
      watch_->failures.insert(launch.failures.begin(), launch.failures.end());
      can_fail_ = can_fail_ || step.routine.check || step.has_own_checks();
      for (const Address& address : launch.arguments) {
        if (address.slot >= 0) is_used_[address.slot] = true;
      }
    }
    share_workspace();
  }

  std::optional<size_t> run(std::span<void* const> slots) override { return repeat(slots, 1); }

  std::optional<size_t> repeat(std::span<void* const> slots, int64_t times) override {
    if (times > 1 && !repeats()) return Executable::repeat(slots, times);
    const Recording& recording = enter(slots);
    if (recording.graph != nullptr) {
      check(cudaGraphLaunch(recording.graph.get(), context_.stream()), "cudaGraphLaunch");
    } else {
      const auto held = context_.lock();
      times_ = times;
      recording.queue(context_.stream());
    }
    return leave(recording, slots);
  }

  std::optional<size_t> wait() override { return context_.take_fault(watch_->fault()); }

  std::optional<size_t> run_stepwise(std::span<void* const> slots,
                                     const std::function<void()>& between) override {
    const Recording& recording = enter(slots);
    times_ = 1;
    begin_run(watch_->fault()).queue(context_.stream());
    context_.wait();
    between();
    for (size_t i = 0; i < steps_.size(); ++i) {
      {
        const auto held = context_.lock();
        steps_[i].routine.queue(call_of(i, recording), steps_[i].fault, context_.stream());
      }
      context_.wait();
      between();
    }
    return leave(recording, slots);
  }

 private:
  /// A capture costs many copies, so beyond the first few, each has to be earned by this many runs.
  static constexpr int64_t kMostRecordings = 8, kRunsPerRecording = 256;

  struct Step {
    Launch launch;
    Routine routine;
    Fault fault;
    std::unique_ptr<Buffer> constants{};
    char* workspace = nullptr;

    const kernels::FusedSteps* fused() const {
      const auto* kernel = std::get_if<kernels::Fused>(&launch.kernel);
      return kernel != nullptr ? kernel->steps.get() : nullptr;
    }
    bool has_own_checks() const {
      return fused() != nullptr && std::ranges::any_of(launch.failures, [](const auto& failure) {
               return failure.second != nullptr;
             });
    }
  };

  /// Such a plan takes its count as a parameter, and is too short to need a graph.
  bool repeats() const {
    return !steps_.empty() && steps_[0].fused() != nullptr && steps_[0].fused()->repeats;
  }
  bool ends_with_tail() const {
    return !steps_.empty() && steps_.back().fused() != nullptr && !steps_.back().fused()->tail.empty();
  }

  Call call_of(size_t index, const Recording& recording) const {
    const Step& step = steps_[index];
    return {recording.arguments[index].data(),
            step.workspace,
            step.launch.commits || step.fused() != nullptr ? step.fault : Fault{},
            step.constants->data(),
            &times_,
            index + 1 == steps_.size() && ends_with_tail()};
  }

  void share_workspace() {
    int64_t total = 0, largest = 0, next = 0;
    for (const Step& step : steps_) {
      total += aligned(step.routine.workspace_bytes);
      largest = std::max(largest, step.routine.workspace_bytes);
    }
    const int64_t size = std::max(largest, std::min(total, kSharedWorkspaceBytes));
    workspace_ = std::make_unique<Buffer>(device_, size);
    for (Step& step : steps_) {
      if (next + step.routine.workspace_bytes > size) next = 0;
      step.workspace = workspace_->data() + std::exchange(next, next + aligned(step.routine.workspace_bytes));
    }
  }

  Schedule scheduled(const Recording& recording) const {
    Schedule schedule;
    if (can_fail_ && !ends_with_tail()) schedule.add_before_checks(begin_run(watch_->fault()));
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_[i];
      const Call call = call_of(i, recording);
      const auto region = [&](size_t argument) {
        return Region(call.at<char>(argument), step.launch.arguments[argument].bytes);
      };
      if (const auto& check = step.routine.check)
        schedule.add_check(check->grid(call.arguments[check->argument], step.fault), region(check->argument));
      Schedule::Work work{.grids = step.routine.grids(call),
                          .in_any_order = step.routine.in_any_order,
                          .reads = {},
                          .writes = {Region(step.workspace, step.routine.workspace_bytes)},
                          .awaits_checks = step.launch.commits,
                          .has_checks = step.has_own_checks(),
                          .is_last = call.ends_run};
      for (size_t argument = 0; argument < step.launch.arguments.size(); ++argument)
        (argument < step.launch.inputs ? work.reads : work.writes).push_back(region(argument));
      schedule.add(std::move(work));
    }
    return schedule;
  }

  std::unique_ptr<Recording> record(std::span<void* const> slots) {
    auto recording = std::make_unique<Recording>(Recording{{slots.begin(), slots.end()}});
    for (const Step& step : steps_) {
      std::vector<void*>& pointers = recording->arguments.emplace_back();
      for (const Address& address : step.launch.arguments)
        pointers.push_back(address.slot >= 0 ? static_cast<char*>(slots[address.slot]) + address.offset
                                             : address.fixed);
    }
    std::vector<uint4> jobs;
    for (const Schedule schedule = scheduled(*recording); const Wave& wave : schedule.waves())
      std::ranges::move(join(wave, jobs), std::back_inserter(recording->launches));
    recording->table = uploaded(device_, jobs);

    const auto held = context_.lock();
    // A first run lets CUDA and cuBLAS load their kernels, which they may not do while being captured. It
    // starts out as failed, so it changes no variable.
    if (!is_warm_ && !repeats()) {
      context_.fill_fault(watch_->fault(), true);
      recording->queue(context_.stream());
      context_.fill_fault(watch_->fault(), false);
    }
    is_warm_ = true;
    if (!repeats())
      recording->graph.reset(context_.capture([&](cudaStream_t stream) { recording->queue(stream); }));
    return recording;
  }

  const Recording& enter(std::span<void* const> slots) {
    credit_ = std::min(credit_ + 1, kMostRecordings * kRunsPerRecording);
    const auto found = std::ranges::find_if(recordings_, [&](const auto& recording) {
      for (size_t i = 0; i < slots.size(); ++i) {
        if (is_used_[i] && recording->slots[i] != slots[i]) return false;
      }
      return true;
    });
    if (found != recordings_.end()) {
      recordings_.splice(recordings_.begin(), recordings_, found);
    } else if (credit_ >= kRunsPerRecording) {
      credit_ -= kRunsPerRecording;
      recordings_.push_front(record(slots));
      if (std::ssize(recordings_) > kMostRecordings) recordings_.pop_back();
    } else {
      return enter_by_copying(slots);
    }
    return *recordings_.front();
  }

  const Recording& enter_by_copying(std::span<void* const> slots) {
    if (staged_ == nullptr) {
      std::vector<void*> own;
      for (const Slot& slot : slots_)
        own.push_back(stages_.emplace_back(std::make_unique<Buffer>(device_, slot.bytes))->data());
      staged_ = record(own);
    }
    copy_slots(slots, /*results=*/false);
    return *staged_;
  }

  std::optional<size_t> leave(const Recording& recording, std::span<void* const> slots) {
    if (&recording == staged_.get()) copy_slots(slots, /*results=*/true);
    if (!can_fail_) return std::nullopt;
    if (unwatched == nullptr) return wait();
    if (std::ranges::count(*unwatched, watch_) == 0) unwatched->push_back(watch_);
    return std::nullopt;
  }

  void copy_slots(std::span<void* const> slots, bool results) {
    copies_.clear();
    for (size_t i = 0; i < slots.size(); ++i) {
      if (!is_used_[i] || slots_[i].is_result != results) continue;
      void* const own = staged_->slots[i];
      copies_.push_back(
          {results ? slots[i] : own, results ? own : slots[i], static_cast<int64_t>(slots_[i].bytes)});
    }
    if (!copies_.empty()) queue_copies(copies_, context_.stream());
  }

  Context& context_;
  Device device_;
  std::vector<Slot> slots_;
  std::vector<bool> is_used_;
  std::shared_ptr<Watch> watch_;
  std::vector<Step> steps_;
  std::unique_ptr<Buffer> workspace_;
  bool can_fail_ = false, is_warm_ = false;
  int64_t times_ = 1, credit_ = kMostRecordings * kRunsPerRecording;
  std::list<std::unique_ptr<Recording>> recordings_;  ///< The most recently used first
  std::vector<std::unique_ptr<Buffer>> stages_;
  std::unique_ptr<Recording> staged_;
  std::vector<Copy> copies_;
};

}  // namespace

std::unique_ptr<Executable> make_graph(Context& context, Device device, const std::vector<Launch>& launches,
                                       std::span<const Slot> slots) {
  return std::make_unique<Graphs>(context, device, launches, slots);
}

void run_pipelined(const std::function<void()>& work) {
  if (unwatched != nullptr) return work();
  std::vector<std::shared_ptr<Watch>> watches;
  std::exception_ptr thrown, first_failure;
  unwatched = &watches;
  try {
    work();
  } catch (...) {
    thrown = std::current_exception();
  }
  unwatched = nullptr;
  for (const auto& watch : watches) {
    const std::optional<size_t> failed = watch->context.take_fault(watch->fault());
    if (failed && !first_failure) first_failure = watch->failures[*failed];
  }
  // What the host threw may only be a consequence of what failed on the device.
  if (first_failure || thrown) std::rethrow_exception(first_failure ? first_failure : thrown);
}

}  // namespace pullback::cuda
