#include <cstdlib>

#include <pullback/engine/cuda/externals.h>
#include <pullback/engine/cuda/graph.h>
#include <pullback/engine/ranks.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/kernels/cuda/block_layout.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int turn)
      : context_(turn),
        fault_(static_cast<cuda::Failures*>(context_.memory().allocate(sizeof(cuda::Failures)))) {
    context_.fill_fault(fault_, false);
  }

  const cuda::Context& context() const { return context_; }

  std::string name() const override { return "cuda"; }
  std::string description() const override { return context_.description(); }
  bool is_host() const override { return false; }

  void* allocate(size_t bytes) const override {
    context_.enter();
    return context_.memory().allocate(bytes);
  }
  void release(void* memory, size_t bytes) const noexcept override {
    context_.memory().release(memory, bytes);
  }

  // Both wait, because the host's memory may be pinned, and then the copy would outlast the call.
  void upload(void* to, const void* from, size_t bytes) const override {
    context_.copy(to, from, bytes, cudaMemcpyHostToDevice);
    context_.wait();
  }
  void download(void* to, const void* from, size_t bytes) const override {
    context_.copy(to, from, bytes, cudaMemcpyDeviceToHost);
    context_.wait();
  }

  void copy(void* to, const void* from, size_t bytes) const override {
    context_.copy(to, from, bytes, cudaMemcpyDeviceToDevice);
  }

  bool launch(const kernels::Kernel& kernel, std::span<void* const> arguments) const override {
    const cuda::Routine routine = context_.prepare(kernel);
    const Buffer workspace(Device(*this), routine.workspace_bytes);
    const auto held = context_.lock();
    const cuda::Fault fault{routine.check ? fault_ : nullptr, cuda::Fault::mark_of(0)};
    routine.queue({arguments.data(), workspace.data(), fault}, fault, context_.stream());
    return !routine.check || !context_.take_fault(fault_);
  }

  std::unique_ptr<Executable> prepare(const std::vector<Launch>& launches,
                                      std::span<const Slot> slots) const override {
    return cuda::make_graph(context_, Device(*this), launches, slots);
  }

  void pipeline(const std::function<void()>& work) const override {
    cuda::run_pipelined(work);
    context_.wait();
  }

  std::shared_ptr<kernels::External> find_external(std::string_view name) const override {
    return cuda::classic_step(name);
  }

  bool fuses() const override { return context_.fuses(); }
  bool can_run(const kernels::Kernel& fused) const override {
    return cuda::lay_out(*std::get<kernels::Fused>(fused).steps, context_.most_shared_bytes()).has_value();
  }

  void warn(const std::string& warning) const override {
    const auto held = context_.lock();
    warnings_.push_back(warning);
  }
  std::vector<std::string> warnings() const override {
    const auto held = context_.lock();
    return warnings_;
  }

 private:
  mutable cuda::Context context_;
  cuda::Failures* fault_;  ///< For eager launches
  mutable std::vector<std::string> warnings_;
};

/// The first call chooses the process's GPU.
const CudaBackend& cuda_backend(int turn) {
  // Never destroyed: CUDA shuts itself down at exit, perhaps before tensors with static lifetime are freed.
  static const auto* const backend = new CudaBackend(turn);
  return *backend;
}

}  // namespace

Device Device::cuda() { return Device(cuda_backend(0)); }

Device Device::cuda(const Ranks& ranks) {
  if (ranks.size() == 1) return Device::cuda();
  // A scheduler may already have shown each rank different GPUs.
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const int turn = place_among_users(ranks, visible != nullptr ? visible : "").index;
  if (!cuda_backend(turn).context().is_for(turn))
    fail<InputError>(
        "this process already uses another rank's GPU; choose its own with CUDA_VISIBLE_DEVICES");
  return Device::cuda();
}

}  // namespace pullback
