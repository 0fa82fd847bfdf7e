#include <algorithm>
#include <utility>

#include <pullback/cuda/graph.h>

namespace pullback::cuda {
namespace {

/// A graph's fault word, and what each of its values means. It outlives the graph if a pipeline still needs
/// it.
struct Watch {
  Watch(Context& owner, Device device) : context(owner), word(device, sizeof(int)) {}

  int* fault() const { return reinterpret_cast<int*>(word.data()); }

  Context& context;
  Buffer word;
  std::vector<std::exception_ptr> failures;
};

/// The graphs that this thread's pipeline has yet to look at, if it is in one.
thread_local std::vector<std::shared_ptr<Watch>>* unwatched = nullptr;

// A graph's pointers are frozen, so arguments and results pass through buffers of its own.
class Graph final : public Executable {
 public:
  Graph(Context& context, Device device, const std::vector<Launch>& launches, std::span<const Slot> slots)
      : context_(context), watch_(std::make_shared<Watch>(context, device)) {
    for (const Slot& slot : slots)
      stages_.push_back({std::make_unique<Buffer>(device, slot.bytes), slot.is_result});

    int64_t workspace_bytes = 0;
    for (const Launch& launch : launches) {
      const Routine& routine =
          steps_.emplace_back(Step{context.prepare(launch.kernel), resolve(launch)}).routine;
      workspace_bytes = std::max(workspace_bytes, routine.workspace_bytes);
      can_fail_ = can_fail_ || routine.can_fail;
      watch_->failures.push_back(launch.failure);
    }
    workspace_ = std::make_unique<Buffer>(device, workspace_bytes);

    const auto queue_all = [&](cudaStream_t stream) {
      for (size_t i = 0; i < steps_.size(); ++i) queue(i, stream);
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
    context_.wait();
    between();
    for (size_t i = 0; i < steps_.size(); ++i) {
      {
        const auto held = context_.lock();
        queue(i, context_.stream());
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
  };
  struct Stage {
    std::unique_ptr<Buffer> buffer;
    bool is_result;
    bool is_used = false;
  };

  void queue(size_t step, cudaStream_t stream) const {
    const auto& [routine, arguments] = steps_[step];
    routine.queue({arguments.data(), workspace_->data(), stream, {watch_->fault(), static_cast<int>(step)}});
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

  void copy_slots(std::span<void* const> slots, bool results) const {
    for (size_t i = 0; i < stages_.size(); ++i) {
      const auto& [buffer, is_result, is_used] = stages_[i];
      if (!is_used || is_result != results) continue;
      context_.copy(results ? slots[i] : buffer->data(), results ? buffer->data() : slots[i], buffer->bytes(),
                    cudaMemcpyDeviceToDevice);
    }
  }

  Context& context_;
  std::shared_ptr<Watch> watch_;
  std::vector<Stage> stages_;
  std::vector<Step> steps_;
  std::unique_ptr<Buffer> workspace_;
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
