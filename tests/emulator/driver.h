// The state behind the API: memory, streams and captures. One lock guards it all, and work runs under that
// lock, on whichever host thread waits for it.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>
#include <vector>

#include <emulator.h>

#include <pullback/tests/emulator/memory.h>

namespace pullback::emulator {

using WorkList = std::vector<std::shared_ptr<const Work>>;

struct Capture {
  std::thread::id thread = std::this_thread::get_id();
  WorkList work;
  bool invalidated = false;
};

}  // namespace pullback::emulator

struct CUstream_st {
  bool blocking = true;  ///< Whether it takes turns with the legacy stream.
  pullback::emulator::WorkList pending;
  std::optional<pullback::emulator::Capture> capture;
};

struct CUevent_st {
  struct Record {
    cudaStream_t stream;
    bool captured;
    const pullback::emulator::Work* work = nullptr;
    std::optional<std::chrono::steady_clock::time_point> reached = {};
  };
  std::shared_ptr<Record> latest;
};

struct CUgraph_st {
  pullback::emulator::WorkList work;
};

struct CUgraphExec_st {
  pullback::emulator::WorkList work;
};

namespace pullback::emulator {

using Stream = CUstream_st;

/// Owns the objects behind one kind of handle, and refuses a handle that is not among them.
template <class T>
class Handles {
 public:
  T* create(T value = {}) {
    auto object = std::make_unique<T>(std::move(value));
    T* handle = object.get();
    objects_[handle] = std::move(object);
    return handle;
  }
  T& at(T* handle) const {
    require(objects_.contains(handle), cudaErrorInvalidResourceHandle, "a null or destroyed handle");
    return *handle;
  }
  void destroy(T* handle) { objects_.erase(&at(handle)); }
  void for_each(auto visit) const {
    for (const auto& entry : objects_) visit(*entry.second);
  }

 private:
  std::unordered_map<T*, std::unique_ptr<T>> objects_;
};

class Driver {
 public:
  static Driver& instance();

  /// The stream behind a handle, about to be used. Null is the legacy stream, which a capture rules out.
  Stream& stream(cudaStream_t handle);

  /// Queues work, or records it if the stream is capturing.
  void submit(Stream& stream, Work work) { submit(stream, std::make_shared<const Work>(std::move(work))); }
  void submit(Stream& stream, std::shared_ptr<const Work> work);

  /// Runs the stream's work, up to and including `last` if that is given.
  void drain(Stream& stream, const Work* last = nullptr);
  /// What the host does to wait for one stream, or for all.
  void synchronise(Stream& stream);
  void synchronise_all();

  /// Refuses `what`, and invalidates the capture, if this thread is capturing, or if `stream` is.
  void forbid_in_capture(const char* what, const Stream* stream = nullptr);
  /// Invalidates the captures on the streams that `affected` picks, and if there are any, refuses `what`.
  void forbid_if(auto affected, const char* what, cudaError_t status = cudaErrorStreamCaptureUnsupported) {
    bool any = false;
    streams.for_each([&](Stream& candidate) {
      if (candidate.capture && affected(candidate)) any = candidate.capture->invalidated = true;
    });
    require(!any, status, what, " during capture");
  }

  std::mutex mutex;
  Memory memory;
  Counters counters;
  Handles<Stream> streams;
  Handles<CUevent_st> events;
  Handles<CUgraph_st> graphs;
  Handles<CUgraphExec_st> executables;

 private:
  void drain_rivals(const Stream& stream);

  Stream legacy_;
};

/// What PULLBACK_EMULATE names, if anything.
std::string_view emulated_machine();
inline std::size_t most_shared_bytes() { return (emulated_machine() == "small_card" ? 64 : 227) << 10; }
/// cudaSuccess, or what every call returns on that machine.
cudaError_t machine_status();

/// Keeps and explains a refusal.
cudaError_t report(const char* function, const Refusal& refusal);

/// The frame of every API call: takes the lock, and turns a refusal into its status.
cudaError_t api(const char* function, auto body) {
  try {
    const cudaError_t machine = machine_status();
    require(machine == cudaSuccess, machine, "PULLBACK_EMULATE is set");
    Driver& driver = Driver::instance();
    const std::lock_guard lock(driver.mutex);
    body(driver);
    return cudaSuccess;
  } catch (const Refusal& refusal) {
    return report(function, refusal);
  }
}

/// Where a call stores its result.
template <class T>
T& output(T* pointer) {
  require(pointer, cudaErrorInvalidValue, "a null pointer for the result");
  return *pointer;
}

}  // namespace pullback::emulator
