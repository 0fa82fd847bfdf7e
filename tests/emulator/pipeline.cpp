#include <cuda_pipeline_primitives.h>

#include <pullback/tests/emulator/watch.h>
#include <pullback/tests/emulator/work.h>

using namespace pullback::emulator;

namespace {

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes;
};

Copy started[1024];  // Not a vector, because a kernel must not allocate
std::size_t pending = 0;

}  // namespace

void __pipeline_memcpy_async(void* to_shared, const void* from_global, std::size_t bytes) {
  const auto addresses =
      reinterpret_cast<std::uintptr_t>(to_shared) | reinterpret_cast<std::uintptr_t>(from_global);
  if ((bytes != 4 && bytes != 8 && bytes != 16) || addresses % bytes != 0)
    fault(text("an asynchronous copy of ", bytes, " bytes is misaligned, or of no allowed size"));
  if (pending == std::size(started)) fault("asynchronous copies are never waited for");
  watch::note(from_global, bytes, /*writes=*/false);
  watch::note(to_shared, bytes, /*writes=*/true);
  started[pending++] = {to_shared, from_global, bytes};
}

void __pipeline_wait_prior(std::size_t batches_left_running) {
  if (batches_left_running != 0) fault("waiting for only some asynchronous copies is not emulated");
  for (; pending > 0; --pending)
    std::memcpy(started[pending - 1].to, started[pending - 1].from, started[pending - 1].bytes);
}
