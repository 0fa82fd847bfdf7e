#include <cstring>
#include <memory>
#include <new>

#include <pullback/engine/backend/cpu_backend.h>
#include <pullback/engine/backend/kernel_choice.h>
#include <pullback/engine/backend/task_runner.h>
#include <pullback/engine/os/os.h>
#include <pullback/engine/support/memory_limit.h>
#include <pullback/kernels/cpu/routine.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

using kernels::cpu::KernelSet;

/// A second-order plan sweeps more memory than the TLB covers in small pages.
void prefer_huge_pages(void* memory, size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (bytes >= 2 * kHugePage && std::align(kHugePage, kHugePage, memory, bytes) != nullptr)
    os::prefer_huge_pages(memory, bytes / kHugePage * kHugePage);
}

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(const std::vector<Launch>& launches, const KernelSet& set) {
    for (const Launch& launch : launches) {
      calls_.push_back({kernels::cpu::prepare(launch.kernel, set), pointers_.size()});
      for (const Address& address : launch.arguments) {
        if (address.slot >= 0) patches_.push_back({pointers_.size(), address});
        pointers_.push_back(address.fixed);
      }
    }
  }

  std::optional<size_t> run(std::span<void* const> slots) override {
    ThreadPool* const pool = runner_ ? UseThreads::current() : nullptr;
    if (pool == nullptr || pool->size() == 1) return run_calls(slots, [] {});
    point_at(slots);
    return runner_->run(*pool);
  }
  std::optional<size_t> run_stepwise(std::span<void* const> slots,
                                     const std::function<void()>& between) override {
    return run_calls(slots, between);
  }
  void share(const TaskGraph& tasks) override {
    runner_.emplace(tasks, [this](size_t launch) { return make(calls_[launch]); });
  }

 private:
  struct Call {
    kernels::cpu::Routine routine;
    size_t first_pointer;
  };
  struct Patch {
    size_t pointer;
    Address address;
  };

  void point_at(std::span<void* const> slots) {
    for (const auto& [pointer, address] : patches_) {
      pointers_[pointer] = static_cast<char*>(slots[address.slot]) + address.offset;
    }
  }
  bool make(const Call& call) const { return call.routine(&pointers_[call.first_pointer]); }

  template <class Between>
  std::optional<size_t> run_calls(std::span<void* const> slots, const Between& between) {
    point_at(slots);
    between();
    for (const Call& call : calls_) {
      if (!make(call)) [[unlikely]]
        return &call - calls_.data();
      between();
    }
    return std::nullopt;
  }

  std::vector<Call> calls_;
  std::vector<void*> pointers_;
  std::vector<Patch> patches_;
  std::optional<TaskRunner> runner_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const KernelSet& set) : set_(set) {}

  std::string name() const override { return "cpu"; }
  std::string description() const override { return text(set_.name, " kernels"); }
  bool is_host() const override { return true; }

  void* allocate(size_t bytes) const override {
    count_memory(static_cast<int64_t>(bytes));
    void* memory = operator new (bytes, std::align_val_t{kAlignment}, std::nothrow);
    if (memory == nullptr) {
      count_memory(-static_cast<int64_t>(bytes));
      fail("out of memory on the cpu, asking for ", bytes, " bytes");
    }
    prefer_huge_pages(memory, bytes);
    return memory;
  }
  bool discard(void* memory, size_t bytes) const override {
    constexpr size_t kBlock = size_t{1} << 16;  // A whole number of pages
    void* pages = memory;
    size_t rest = bytes;
    if (std::align(kBlock, kBlock, pages, rest) == nullptr ||
        !os::discard_pages(pages, rest / kBlock * kBlock))
      return false;
    std::memset(memory, 0, bytes - rest);
    std::memset(static_cast<char*>(memory) + bytes - rest % kBlock, 0, rest % kBlock);
    return true;
  }
  void release(void* memory, size_t bytes) const noexcept override {
    count_memory(-static_cast<int64_t>(bytes));
    operator delete (memory, std::align_val_t{kAlignment});
  }
  void upload(void* to, const void* from, size_t bytes) const override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void download(void* to, const void* from, size_t bytes) const override { upload(to, from, bytes); }

  void copy(void* to, const void* from, size_t bytes) const override { upload(to, from, bytes); }

  bool launch(const kernels::Kernel& kernel, std::span<void* const> arguments) const override {
    return kernels::cpu::prepare(kernel, set_)(arguments.data());
  }
  std::unique_ptr<Executable> prepare(const std::vector<Launch>& launches,
                                      std::span<const Slot>) const override {
    return std::make_unique<CpuExecutable>(launches, set_);
  }

 private:
  const KernelSet& set_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const KernelSet& set) { return std::make_unique<CpuBackend>(set); }

Device Device::cpu() {
  // Never destroyed, because tensors with static lifetime may outlive it.
  static const Backend* const backend = new CpuBackend(chosen_kernels(kernels::cpu::supported_kernel_sets()));
  return Device(*backend);
}

}  // namespace pullback
