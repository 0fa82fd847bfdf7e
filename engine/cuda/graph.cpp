#include <algorithm>
#include <utility>

#include <pullback/engine/cuda/graph.h>
#include <pullback/engine/cuda/schedule.h>

namespace pullback::cuda {
namespace {

/// A graph's failures, and what each launch's means. It outlives the graph if a pipeline still needs it.
struct Watch {
  Watch(Context& owner, Device device) : context(owner), memory(device, sizeof(Failures)) {}

  Failures* fault() const { return reinterpret_cast<Failures*>(memory.data()); }

  Context& context;
  Buffer memory;
  std::vector<std::exception_ptr> failures;
};

/// The graphs that this thread's pipeline has yet to look at, if it is in one.
thread_local std::vector<std::shared_ptr<Watch>>* unwatched = nullptr;

/// Routines take turns along this much workspace, or as much as one needs, so that neighbours can share a
/// wave.
constexpr int64_t kSharedWorkspaceBytes = 64 << 20;

int64_t aligned(int64_t bytes) { return (bytes + 255) / 256 * 256; }

// A graph's pointers are frozen, so arguments and results pass through buffers of its own.
class Graph final : public Executable {
 public:
  Graph(Context& context, Device device, const std::vector<Launch>& launches, std::span<const Slot> slots)
      : context_(context), watch_(std::make_shared<Watch>(context, device)) {
    for (const Slot& slot : slots)
      stages_.push_back({std::make_unique<Buffer>(device, slot.bytes), slot.is_result});
    copies_.reserve(slots.size());
    for (const Launch& launch : launches) {
      Step& step = steps_.emplace_back(Step{context.prepare(launch.kernel), resolve(launch)});
      if (launch.commits) step.guard = fault_of(steps_.size() - 1);
      can_fail_ = can_fail_ || step.routine.check;
      watch_->failures.push_back(launch.failure);
    }
    share_workspace(device);

    std::vector<uint4> jobs;
    std::vector<WaveLaunch> joined;
    for (const Schedule schedule = scheduled(launches); const Wave& wave : schedule.waves())
      std::ranges::move(join(wave, jobs), std::back_inserter(joined));
    table_ = std::make_unique<Buffer>(device, jobs.size() * sizeof(uint4));
    if (!jobs.empty()) device.backend().upload(table_->data(), jobs.data(), table_->bytes());

    const auto queue_all = [&](cudaStream_t stream) {
      for (const WaveLaunch& launch : joined) launch(table_->data(), stream);
    };
    // A first run lets CUDA and cuBLAS load their kernels, which they may not do while being captured. It
    // starts out as failed, so it changes no variable.
    const auto held = context.lock();
    context.fill_fault(watch_->fault(), true);
    queue_all(context.stream());
    context.fill_fault(watch_->fault(), false);
    graph_.reset(context.capture(queue_all));
  }

  std::optional<size_t> run(std::span<void* const> slots) override {
    copy_slots(slots, /*results=*/false);
    check(cudaGraphLaunch(graph_.get(), context_.stream()), "cudaGraphLaunch");
    return finish(slots);
  }

  std::optional<size_t> run_stepwise(std::span<void* const> slots,
                                     const std::function<void()>& between) override {
    copy_slots(slots, /*results=*/false);
    begin_run(watch_->fault()).queue(context_.stream());
    context_.wait();
    between();
    for (size_t i = 0; i < steps_.size(); ++i) {
      {
        const auto held = context_.lock();
        steps_[i].routine.queue(steps_[i].call(), fault_of(i), context_.stream());
      }
      context_.wait();
      between();
    }
    return finish(slots);
  }

 private:
  struct Step {
    Routine routine;
    std::vector<void*> arguments;
    char* workspace = nullptr;
    Fault guard{};

    Call call() const { return {arguments.data(), workspace, guard}; }
  };
  struct Stage {
    std::unique_ptr<Buffer> buffer;
    bool is_result;
    bool is_used = false;
  };

  Fault fault_of(size_t step) const { return {watch_->fault(), Fault::mark_of(step)}; }

  void share_workspace(Device device) {
    int64_t total = 0, largest = 0, next = 0;
    for (const Step& step : steps_) {
      total += aligned(step.routine.workspace_bytes);
      largest = std::max(largest, step.routine.workspace_bytes);
    }
    const int64_t size = std::max(largest, std::min(total, kSharedWorkspaceBytes));
    workspace_ = std::make_unique<Buffer>(device, size);
    for (Step& step : steps_) {
      if (next + step.routine.workspace_bytes > size) next = 0;
      step.workspace = workspace_->data() + std::exchange(next, next + aligned(step.routine.workspace_bytes));
    }
  }

  Schedule scheduled(const std::vector<Launch>& launches) const {
    Schedule schedule;
    if (can_fail_) schedule.add_before_checks(begin_run(watch_->fault()));
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_[i];
      const Launch& launch = launches[i];
      const auto region = [&](size_t argument) {
        return Region(static_cast<char*>(step.arguments[argument]), launch.arguments[argument].bytes);
      };
      if (const auto& check = step.routine.check)
        schedule.add_check(check->grid(step.arguments[check->argument], fault_of(i)),
                           region(check->argument));
      Schedule::Work work{.grids = step.routine.grids(step.call()),
                          .in_any_order = step.routine.in_any_order,
                          .reads = {},
                          .writes = {Region(step.workspace, step.routine.workspace_bytes)},
                          .awaits_checks = launch.commits};
      for (size_t argument = 0; argument < step.arguments.size(); ++argument)
        (argument < launch.inputs ? work.reads : work.writes).push_back(region(argument));
      schedule.add(std::move(work));
    }
    return schedule;
  }

  std::optional<size_t> finish(std::span<void* const> slots) {
    copy_slots(slots, /*results=*/true);
    if (!can_fail_) return std::nullopt;
    if (unwatched == nullptr) return context_.take_fault(watch_->fault());
    if (std::ranges::count(*unwatched, watch_) == 0) unwatched->push_back(watch_);
    return std::nullopt;
  }

  std::vector<void*> resolve(const Launch& launch) {
    std::vector<void*> pointers;
    for (const Address& address : launch.arguments) {
      if (address.slot >= 0) stages_[address.slot].is_used = true;
      pointers.push_back(address.slot >= 0 ? stages_[address.slot].buffer->data() + address.offset
                                           : address.fixed);
    }
    return pointers;
  }

  void copy_slots(std::span<void* const> slots, bool results) {
    copies_.clear();
    for (size_t i = 0; i < stages_.size(); ++i) {
      const auto& [buffer, is_result, is_used] = stages_[i];
      if (!is_used || is_result != results) continue;
      copies_.push_back({results ? slots[i] : buffer->data(), results ? buffer->data() : slots[i],
                         static_cast<int64_t>(buffer->bytes())});
    }
    if (!copies_.empty()) queue_copies(copies_, context_.stream());
  }

  Context& context_;
  std::shared_ptr<Watch> watch_;
  std::vector<Stage> stages_;
  std::vector<Copy> copies_;
  std::vector<Step> steps_;
  std::unique_ptr<Buffer> workspace_, table_;
  bool can_fail_ = false;
  std::unique_ptr<std::remove_pointer_t<cudaGraphExec_t>, decltype(&cudaGraphExecDestroy)> graph_{
      nullptr, cudaGraphExecDestroy};
};

}  // namespace

std::unique_ptr<Executable> make_graph(Context& context, Device device, const std::vector<Launch>& launches,
                                       std::span<const Slot> slots) {
  return std::make_unique<Graph>(context, device, launches, slots);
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
