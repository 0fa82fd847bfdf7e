// Checks a launch, and runs its blocks in a changing order.
#include <bit>
#include <numeric>
#include <unordered_map>

#include <pullback/tests/emulator/block.h>
#include <pullback/tests/emulator/driver.h>
#include <pullback/tests/emulator/shared_memory.h>
#include <pullback/tests/emulator/watch.h>

namespace pullback::cuda {
// With room beyond the limit, in which an overrun shows.
thread_local uint4 dynamic_shared[(256 << 10) / sizeof(uint4)];
}  // namespace pullback::cuda

namespace pullback::emulator {
namespace {

constexpr dim3 kMaxBlock(1024, 1024, 64), kMaxGrid(0x7fffffff, 65535, 65535);
constexpr std::size_t kMaxParameterBytes = 4096;

struct KernelHistory {
  std::uint64_t runs = 0;
  SharedMemory shared;
  std::size_t most_dynamic_bytes = 48 << 10;
};

KernelHistory& history_of(const void* kernel) {
  static auto& histories = *new std::unordered_map<const void*, KernelHistory>;
  return histories[kernel];
}

std::uint64_t volume(dim3 size) { return std::uint64_t{size.x} * size.y * size.z; }

void require_within(const char* what, dim3 size, dim3 limit) {
  require(volume(size) > 0 && size.x <= limit.x && size.y <= limit.y && size.z <= limit.z,
          cudaErrorInvalidConfiguration, "a ", what, " of (", size.x, ", ", size.y, ", ", size.z, ")");
}

// Successive runs visit the blocks backwards, scattered and forwards.
std::uint64_t block_stride(std::uint64_t run, std::uint64_t blocks) {
  std::uint64_t stride = run % 3 == 1 ? blocks - 1 : run % 3 == 2 ? blocks * 5 / 8 : 1;
  while (std::gcd(stride, blocks) != 1) ++stride;
  return stride;
}

void run_grid(const BoundKernel& kernel, dim3 grid, dim3 block, std::size_t dynamic_bytes,
              KernelHistory& history) {
  const std::span<std::byte> dynamic = std::as_writable_bytes(std::span(cuda::dynamic_shared));
  watch::begin_launch(thread_storage(kernel.address), dynamic, dynamic_bytes);
  gridDim = grid;
  blockDim = block;
  const std::uint64_t run = ++history.runs, blocks = volume(grid), stride = block_stride(run, blocks);
  std::uint64_t index = stride == 1 ? blocks - 1 : 0;
  for (std::uint64_t done = 0; done < blocks; ++done) {
    index = (index + stride) % blocks;
    blockIdx = {unsigned(index % grid.x), unsigned(index / grid.x % grid.y),
                unsigned(index / grid.x / grid.y)};
    // Surveys are slow, and other arguments may use more of the memory: repeat them, ever more rarely.
    const bool survey = done == 0 && std::has_single_bit(run);
    fill_with_garbage(dynamic.data(), dynamic_bytes);
    watch::begin_block();
    history.shared.around(kernel.address, survey, [&] { run_block(kernel, (run + index) % 2 == 0); });
  }
  Driver::instance().counters.global_bytes += watch::end_launch();
}

}  // namespace

cudaError_t allow_shared_memory(const void* kernel, int bytes) {
  return api("cudaFuncSetAttribute", [&](Driver&) {
    require(static_cast<std::size_t>(bytes) <= most_shared_bytes(), cudaErrorInvalidValue, bytes,
            " bytes of shared memory");
    history_of(kernel).most_dynamic_bytes = bytes;
  });
}

cudaError_t launch_bound(const cudaLaunchConfig_t* config, BoundKernel kernel) {
  return api("cudaLaunchKernelEx", [&](Driver& driver) {
    require(config && kernel.address, cudaErrorInvalidValue, "no configuration or no kernel");
    const dim3 grid = config->gridDim, block = config->blockDim;
    require_within("grid", grid, kMaxGrid);
    require_within("block", block, kMaxBlock);
    require(volume(block) <= kMaxBlockThreads, cudaErrorInvalidConfiguration, "a block of ", volume(block),
            " threads");
    require(kernel.parameter_bytes <= kMaxParameterBytes, cudaErrorInvalidValue, kernel.parameter_bytes,
            " bytes of parameters");
    require(config->numAttrs == 0, cudaErrorNotSupported, "launch attributes are not emulated");
    const std::size_t dynamic_bytes = config->dynamicSmemBytes;
    require(dynamic_bytes <= history_of(kernel.address).most_dynamic_bytes, cudaErrorInvalidValue,
            dynamic_bytes, " bytes of dynamic shared memory, which cudaFuncSetAttribute has not allowed");

    size_t& most = driver.counters.most_dynamic_shared_bytes;
    most = std::max(most, dynamic_bytes);

    Work work{.name = "a kernel",
              .run = {},
              .pointers = std::move(kernel.words),
              .kernel = kernel.address,
              .is_launch = true};
    std::erase_if(work.pointers, [&](const void* word) { return !driver.memory.check_argument(word); });
    work.run = [kernel = std::move(kernel), grid, block, dynamic_bytes, &history = history_of(work.kernel)] {
      run_grid(kernel, grid, block, dynamic_bytes, history);
    };
    Stream& stream = driver.stream(config->stream);
    driver.submit(stream, std::move(work));
    if (!stream.capture) ++driver.counters.kernel_launches;
  });
}

}  // namespace pullback::emulator
