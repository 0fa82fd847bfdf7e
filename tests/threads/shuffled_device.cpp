// The CPU, but it runs a shared plan's tasks one at a time in a random order that their graph allows. A
// missing edge then shows at once, where real threads might need great bad luck.
#include <algorithm>

#include <pullback/engine/backend/backend.h>
#include <pullback/engine/rng.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

const Backend& cpu() { return Device::cpu().backend(); }

class ShuffledExecutable final : public Executable {
 public:
  ShuffledExecutable(const std::vector<Launch>& launches, std::span<const Slot> slots)
      : in_order_(cpu().prepare(launches, slots)) {
    for (const Launch& launch : launches) launches_.push_back(cpu().prepare({launch}, slots));
  }

  void share(const TaskGraph& tasks) override { tasks_ = tasks; }

  std::optional<size_t> run(std::span<void* const> slots) override {
    if (tasks_.empty()) return in_order_->run(slots);
    std::vector<int> awaited(tasks_.size()), ready;
    for (const PlanTask& task : tasks_) {
      for (const int successor : task.successors) ++awaited[successor];
    }
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      if (awaited[task] == 0) ready.push_back(task);
    }
    std::optional<size_t> failed;
    // Always taking the latest gets furthest ahead of the others.
    for (const bool races_ahead = runs_++ % 2 == 0; !ready.empty();) {
      const auto chosen =
          races_ahead ? std::ranges::max_element(ready) : ready.begin() + rng_.integer(std::ssize(ready));
      const PlanTask& task = tasks_[*chosen];
      ready.erase(chosen);
      for (const size_t launch : task.launches) {
        if (launch < failed.value_or(SIZE_MAX) && launches_[launch]->run(slots)) failed = launch;
      }
      for (const int successor : task.successors) {
        if (--awaited[successor] == 0) ready.push_back(successor);
      }
    }
    return failed;
  }

  std::optional<size_t> run_stepwise(std::span<void* const> slots,
                                     const std::function<void()>& between) override {
    return in_order_->run_stepwise(slots, between);
  }

 private:
  std::unique_ptr<Executable> in_order_;
  std::vector<std::unique_ptr<Executable>> launches_;
  TaskGraph tasks_;
  Rng rng_{1};
  int runs_ = 0;
};

class ShuffledBackend final : public Backend {
 public:
  std::string name() const override { return "shuffled"; }
  std::string description() const override { return cpu().description() + ", in a shuffled order"; }
  bool is_host() const override { return true; }
  void* allocate(size_t bytes) const override { return cpu().allocate(bytes); }
  void release(void* memory, size_t bytes) const noexcept override { cpu().release(memory, bytes); }
  void upload(void* to, const void* from, size_t bytes) const override { cpu().upload(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) const override { cpu().download(to, from, bytes); }
  void copy(void* to, const void* from, size_t bytes) const override { cpu().copy(to, from, bytes); }
  bool launch(const kernels::Kernel& kernel, std::span<void* const> arguments) const override {
    return cpu().launch(kernel, arguments);
  }
  std::unique_ptr<Executable> prepare(const std::vector<Launch>& launches,
                                      std::span<const Slot> slots) const override {
    return std::make_unique<ShuffledExecutable>(launches, slots);
  }
};

}  // namespace

Device device() {
  static const ShuffledBackend backend;
  return Device(backend);
}

}  // namespace pullback::test
