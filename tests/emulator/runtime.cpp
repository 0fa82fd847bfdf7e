// The runtime's calls for devices, errors, memory and copies.
#include <cstdio>
#include <cstring>

#include <pullback/tests/emulator/driver.h>

using namespace pullback::emulator;

namespace {

thread_local int current_device = 0;

int device_count() { return emulated_machine() == "two_devices" ? 2 : 1; }

void require_device(int device) {
  require(device >= 0 && device < device_count(), cudaErrorInvalidDevice, "there is no device ", device);
}

void allocate(Driver& driver, void** pointer, std::size_t bytes, Space space) {
  driver.forbid_in_capture("an allocation");
  output(pointer) = driver.memory.allocate(bytes, space);
  ++driver.counters.allocations;
}

void release(Driver& driver, void* pointer, Space space) {
  driver.forbid_in_capture("freeing memory");
  if (!pointer) return;
  driver.synchronise_all();
  driver.memory.free(pointer, space);
}

// Follows "API synchronization behavior" in NVIDIA's runtime reference, and is as late as that allows.
void copy(Driver& driver, void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, Stream& stream,
          bool blocking) {
  require(kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection, "an unknown kind of copy");
  if (bytes == 0) return;
  const Space source = driver.memory.locate(from, bytes), target = driver.memory.locate(to, bytes);
  const bool from_device = source == Space::kDevice, to_device = target == Space::kDevice;
  require(kind == cudaMemcpyDefault || kind == 2 * from_device + to_device, cudaErrorInvalidValue,
          "the wrong kind for a copy from ", from_device ? "device" : "host", " to ",
          to_device ? "device" : "host");
  const auto distance = reinterpret_cast<std::intptr_t>(to) - reinterpret_cast<std::intptr_t>(from);
  require(static_cast<std::size_t>(std::abs(distance)) >= bytes, cudaErrorInvalidValue, "the ranges overlap");

  const bool staged = source == Space::kPageable && to_device;
  const bool waits = blocking ? !staged && !(from_device && to_device)
                              : target == Space::kPageable || (!from_device && !to_device);
  if (stream.capture && (staged || waits))
    driver.forbid_in_capture("a pageable or host-to-host copy", &stream);

  Work work{"a copy", [=] { std::memcpy(to, from, bytes); }};
  if (source != Space::kPageable) work.pointers.push_back(from);
  if (target != Space::kPageable) work.pointers.push_back(to);
  if (from_device != to_device) (to_device ? work.bytes_to_device : work.bytes_to_host) = bytes;
  work.global_bytes = static_cast<std::int64_t>(bytes) * (from_device + to_device);
  if (staged) {
    // The source may be reused at once. Even cudaMemcpy returns before the data has arrived.
    if (blocking) driver.synchronise(stream);
    work.run = [to, staging = std::string(static_cast<const char*>(from), bytes)] {
      std::memcpy(to, staging.data(), staging.size());
    };
  }
  if (waits) driver.forbid_in_capture("a blocking copy");
  driver.submit(stream, std::move(work));
  if (waits) driver.synchronise(stream);
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  return api(__func__, [&](Driver&) { output(count) = device_count(); });
}

cudaError_t cudaSetDevice(int device) {
  return api(__func__, [&](Driver&) {
    require_device(device);
    current_device = device;
  });
}

cudaError_t cudaGetDevice(int* device) {
  return api(__func__, [&](Driver&) { output(device) = current_device; });
}

// The two versions can be had without a driver, whose version is then 0.
cudaError_t cudaRuntimeGetVersion(int* version) {
  if (!version) return cudaErrorInvalidValue;
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  if (!version) return cudaErrorInvalidValue;
  *version = machine_status() == cudaErrorInsufficientDriver ? 0 : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return api(__func__, [&](Driver&) {
    require_device(device);
    output(properties) = {"Emulated GPU",
                          Memory::kCapacity,
                          /*major=*/7,
                          /*minor=*/5,
                          /*multiProcessorCount=*/4,
                          most_shared_bytes()};
    if (device > 0) std::snprintf(properties->name, sizeof properties->name, "Second emulated GPU");
  });
}

const char* cudaGetErrorName(cudaError_t status) {
#define PULLBACK_NAME(name, number, description) \
  if (status == (name)) return #name;
  PULLBACK_CUDA_STATUSES(PULLBACK_NAME)
  return "unrecognized error code";
}

const char* cudaGetErrorString(cudaError_t status) {
#define PULLBACK_DESCRIPTION(name, number, description) \
  if (status == (name)) return description;
  PULLBACK_CUDA_STATUSES(PULLBACK_DESCRIPTION)
  return "unrecognized error code";
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return api(__func__, [&](Driver& driver) {
    output(free) = driver.memory.available(Space::kDevice);
    output(total) = Memory::kCapacity;
  });
}

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  return api(__func__, [&](Driver& driver) { allocate(driver, pointer, bytes, Space::kDevice); });
}

cudaError_t cudaMallocHost(void** pointer, std::size_t bytes) {
  return api(__func__, [&](Driver& driver) { allocate(driver, pointer, bytes, Space::kPinned); });
}

cudaError_t cudaFree(void* pointer) {
  return api(__func__, [&](Driver& driver) { release(driver, pointer, Space::kDevice); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return api(__func__, [&](Driver& driver) { release(driver, pointer, Space::kPinned); });
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return api(__func__,
             [&](Driver& driver) { copy(driver, to, from, bytes, kind, driver.stream(nullptr), true); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return api(__func__,
             [&](Driver& driver) { copy(driver, to, from, bytes, kind, driver.stream(stream), false); });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  return api(__func__, [&](Driver& driver) {
    Stream& queue = driver.stream(stream);
    if (bytes == 0) return;
    require(driver.memory.locate(to, bytes) != Space::kPageable, cudaErrorInvalidValue, "a host pointer");
    driver.submit(queue, Work{.name = "a memset",
                              .run = [=] { std::memset(to, value, bytes); },
                              .pointers = {to},
                              .global_bytes = static_cast<std::int64_t>(bytes)});
  });
}
