#pragma once

#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include <pullback/engine/device.h>
#include <pullback/kernels/kernel.h>

// The seam between the engine and a device. Nothing above it knows which device it is on.
namespace pullback {

/// A pointer in a plan: a fixed one, or an offset from one of the slots that each run supplies.
struct Address {
  void* fixed = nullptr;
  int slot = -1;
  int64_t offset = 0;
  int64_t bytes = 0;  ///< How far the launch may reach. A GPU runs launches together unless these overlap.
};

struct Launch {
  kernels::Kernel kernel;
  std::vector<Address> arguments;
  /// For each step that it stands for, by its number in the program: what to throw if that fails, when no
  /// more is known
  std::map<size_t, std::exception_ptr> failures{};
  size_t inputs = 0;     ///< How many of the arguments it only reads
  bool commits = false;  ///< Whether it writes a variable or a result
};

/// Memory that differs from run to run: one of a plan's arguments, or one of its results.
struct Slot {
  size_t bytes;
  bool is_result;
};

/// Launches that one thread makes in order, once every task that leads to this one is done.
struct PlanTask {
  std::vector<size_t> launches;
  int lane = 0;                   ///< The thread whose cache is likeliest to hold their data
  std::vector<int> successors{};  ///< Later tasks
};
using TaskGraph = std::vector<PlanTask>;

inline int lanes_of(const TaskGraph& tasks) {
  int lanes = 1;
  for (const PlanTask& task : tasks) lanes = task.lane < lanes ? lanes : task.lane + 1;
  return lanes;
}

/// A list of launches, made ready to run many times.
class Executable {
 public:
  virtual ~Executable() = default;
  /// Allocates nothing. Returns the number of the first step that failed.
  /// No later one changes a variable, since only maps and puts write those, and they then do not.
  virtual std::optional<size_t> run(std::span<void* const> slots) = 0;
  /// The same so many times over. A GPU may take them as one, so that a failure undoes the earlier times too.
  virtual std::optional<size_t> repeat(std::span<void* const> slots, int64_t times) {
    std::optional<size_t> failed;
    while (!failed && times-- > 0) failed = run(slots);
    return failed;
  }
  /// Returns now the failure that a pipeline would report at its end.
  virtual std::optional<size_t> wait() { return std::nullopt; }
  /// Like `run`, but calls `between` before the first launch and once each has finished.
  virtual std::optional<size_t> run_stepwise(std::span<void* const> slots,
                                             const std::function<void()>& between) = 0;
  /// Lets `run` share its launches among the threads that are in use, to the same effect.
  virtual void share(const TaskGraph& /*tasks*/) {}
};

class detail::Backend {
 public:
  static constexpr size_t kAlignment = 64;

  virtual ~Backend() = default;
  virtual std::string name() const = 0;
  virtual std::string description() const = 0;
  /// Whether the host can use this device's pointers. Its caches then make row blocks worthwhile.
  virtual bool is_host() const = 0;

  virtual void* allocate(size_t bytes) const = 0;
  virtual void release(void* memory, size_t bytes) const noexcept = 0;
  /// Makes it zeros that take no room until they are written, or returns false.
  virtual bool discard(void* /*memory*/, size_t /*bytes*/) const { return false; }
  virtual void upload(void* to, const void* from_host, size_t bytes) const = 0;
  virtual void download(void* to_host, const void* from, size_t bytes) const = 0;
  virtual void copy(void* to, const void* from, size_t bytes) const = 0;

  /// Returns false if the launch fails.
  virtual bool launch(const kernels::Kernel& kernel, std::span<void* const> arguments) const = 0;
  virtual std::unique_ptr<Executable> prepare(const std::vector<Launch>& launches,
                                              std::span<const Slot> slots) const = 0;

  /// See `Device::pipeline`.
  virtual void pipeline(const std::function<void()>& work) const { work(); }
  /// A kernel that this back end carries for a higher layer, or null.
  virtual std::shared_ptr<kernels::External> find_external(std::string_view /*name*/) const {
    return nullptr;
  }

  /// Whether it takes fused kernels, and whether one fits.
  virtual bool fuses() const { return false; }
  virtual bool can_run(const kernels::Kernel& /*fused*/) const { return false; }
  /// See `Device::warnings`.
  virtual void warn(const std::string& /*warning*/) const {}
  virtual std::vector<std::string> warnings() const { return {}; }
};
using detail::Backend;

/// Memory on a device.
class Buffer {
 public:
  Buffer(Device device, size_t bytes)
      : device_(device), bytes_(bytes), data_(device.backend().allocate(bytes)) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { device_.backend().release(data_, bytes_); }

  char* data() const { return static_cast<char*>(data_); }
  size_t bytes() const { return bytes_; }

 private:
  Device device_;
  size_t bytes_;
  void* data_;
};

}  // namespace pullback
