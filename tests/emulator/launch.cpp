// Checks a launch, and runs its blocks in a changing order.
#include <bit>
#include <numeric>
#include <unordered_map>

#include <pullback/tests/emulator/block.h>
#include <pullback/tests/emulator/driver.h>
#include <pullback/tests/emulator/shared_memory.h>

namespace pullback::emulator {
namespace {

constexpr dim3 kMaxBlock(1024, 1024, 64), kMaxGrid(0x7fffffff, 65535, 65535);
constexpr std::size_t kMaxParameterBytes = 4096;

struct KernelHistory {
  std::uint64_t runs = 0;
  SharedMemory shared;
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

void run_grid(const BoundKernel& kernel, dim3 grid, dim3 block, KernelHistory& history) {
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
    history.shared.around(kernel.address, survey, [&] { run_block(kernel, (run + index) % 2 == 0); });
  }
}

}  // namespace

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
    require(config->dynamicSmemBytes == 0 && config->numAttrs == 0, cudaErrorNotSupported,
            "dynamic shared memory and launch attributes are not emulated");

    Work work{.name = "a kernel", .run = {}, .pointers = std::move(kernel.words), .kernel = kernel.address};
    std::erase_if(work.pointers, [&](const void* word) { return !driver.memory.check_argument(word); });
    work.run = [kernel = std::move(kernel), grid, block, &history = history_of(work.kernel)] {
      run_grid(kernel, grid, block, history);
    };
    Stream& stream = driver.stream(config->stream);
    driver.submit(stream, std::move(work));
    if (!stream.capture) ++driver.counters.kernel_launches;
  });
}

}  // namespace pullback::emulator
