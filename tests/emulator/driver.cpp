#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <pullback/tests/emulator/driver.h>

namespace pullback::emulator {
namespace {

constexpr std::size_t kMaxPendingWork = 4096;

// Trivially destructible, because static destructors still call the runtime.
thread_local cudaError_t last_status = cudaSuccess;
thread_local char last_reason[256];

bool captured_by_this_thread(const Stream& stream) {
  return stream.capture->thread == std::this_thread::get_id();
}

}  // namespace

Driver& Driver::instance() {
  static Driver& driver = *new Driver;
  return driver;
}

Stream& Driver::stream(cudaStream_t handle) {
  if (handle) return streams.at(handle);
  forbid_if([](const Stream& other) { return other.blocking || captured_by_this_thread(other); },
            "use of the legacy stream", cudaErrorStreamCaptureImplicit);
  return legacy_;
}

void Driver::forbid_in_capture(const char* what, const Stream* stream) {
  forbid_if([&](const Stream& other) { return &other == stream || captured_by_this_thread(other); }, what);
}

void Driver::submit(Stream& stream, std::shared_ptr<const Work> work) {
  if (stream.capture) {
    require(!stream.capture->invalidated, cudaErrorStreamCaptureInvalidated, "the capture is invalidated");
    stream.capture->work.push_back(std::move(work));
    return;
  }
  drain_rivals(stream);
  if (stream.pending.size() == kMaxPendingWork) drain(stream);
  counters.bytes_to_device += work->bytes_to_device;
  counters.bytes_to_host += work->bytes_to_host;
  stream.pending.push_back(std::move(work));
}

// The legacy stream and the blocking streams each wait for the other's earlier work.
void Driver::drain_rivals(const Stream& stream) {
  if (&stream == &legacy_) {
    streams.for_each([&](Stream& other) {
      if (other.blocking) drain(other);
    });
  } else if (stream.blocking) {
    drain(legacy_);
  }
}

void Driver::drain(Stream& stream, const Work* last) {
  auto next = stream.pending.begin();
  while (next != stream.pending.end()) {
    const Work& work = **next++;
    memory.run(work);
    counters.launches_run += work.is_launch ? 1 : 0;
    counters.copies_run += !work.is_launch && work.global_bytes > 0 ? 1 : 0;
    counters.global_bytes += work.global_bytes;
    if (&work == last) break;
  }
  stream.pending.erase(stream.pending.begin(), next);
  memory.hide();
}

void Driver::synchronise(Stream& stream) {
  forbid_in_capture("a synchronisation", &stream);
  ++counters.synchronisations;
  drain_rivals(stream);
  drain(stream);
}

void Driver::synchronise_all() {
  ++counters.synchronisations;
  streams.for_each([&](Stream& stream) { drain(stream); });
  drain(legacy_);
}

std::string_view emulated_machine() {
  const char* setting = std::getenv("PULLBACK_EMULATE");
  return setting ? setting : "";
}

cudaError_t machine_status() {
  const std::string_view machine = emulated_machine();
  if (machine.empty() || machine == "two_devices" || machine == "small_card") return cudaSuccess;
  if (machine == "no_driver") return cudaErrorInsufficientDriver;
  if (machine == "no_device") return cudaErrorNoDevice;
  fault(text("PULLBACK_EMULATE is '", machine, "', not no_driver, no_device, two_devices or small_card"));
}

cudaError_t report(const char* function, const Refusal& refusal) {
  std::snprintf(last_reason, sizeof last_reason, "%s: %s", function, refusal.reason.c_str());
  // A correct program can meet these, and has its own words for them.
  const bool routine = refusal.status == cudaErrorMemoryAllocation || refusal.status == cudaErrorNotReady ||
                       refusal.status == machine_status();
  if (!routine) std::fprintf(stderr, "CUDA emulator: %s\n", last_reason);
  if (refusal.status != cudaErrorNotReady) last_status = refusal.status;
  return refusal.status;
}

std::string last_refusal() { return last_reason; }

Counters counters() {
  Driver& driver = Driver::instance();
  const std::lock_guard lock(driver.mutex);
  return driver.counters;
}

}  // namespace pullback::emulator

cudaError_t cudaGetLastError() { return std::exchange(pullback::emulator::last_status, cudaSuccess); }
