// A launch costs more than most of a small network's kernels do, so independent jobs share one. Each block
// looks up which job it belongs to.
#include <cstring>
#include <span>
#include <utility>

#include <pullback/kernels/cuda/check.cuh>
#include <pullback/kernels/cuda/gemm.cuh>
#include <pullback/kernels/cuda/map.cuh>
#include <pullback/kernels/cuda/reduce.cuh>
#include <pullback/kernels/cuda/wave.h>

namespace pullback::cuda {
namespace {

constexpr int kResident = 2;

template <class... Jobs>
struct JobList {
  static constexpr size_t kLargest = std::max({sizeof(Jobs)...});
  static constexpr size_t kMostShared = std::max({sizeof(typename Jobs::Shared)...});

  static __device__ void run(int kind, const void* job, unsigned block, void* shared) {
    int number = 0;
    ((number++ == kind ? run_as<Jobs>(job, block, shared) : void()), ...);
  }

  /// The job's place in the list and its bytes, or -1 if it should run alone.
  static std::pair<int, std::span<const std::byte>> find(const std::any& job) {
    int number = 0;
    for (const auto bytes : {bytes_if<Jobs>(job)...}) {
      if (!bytes.empty()) return {number, bytes};
      ++number;
    }
    return {-1, {}};
  }

 private:
  template <class Job>
  static __device__ void run_as(const void* job, unsigned block, void* shared) {
    (*static_cast<const Job*>(job))(block, *static_cast<typename Job::Shared*>(shared));
  }

  template <class Job>
  static std::span<const std::byte> bytes_if(const std::any& job) {
    const Job* held = std::any_cast<Job>(&job);
    // A large grid hides its own launch, and by itself may have more blocks resident.
    constexpr int64_t kMostBlocks = Job::kResident > kResident ? 512 : 2048;
    return std::as_bytes(std::span(held, held != nullptr && held->blocks() <= kMostBlocks ? 1 : 0));
  }
};

/// What training in float32 is made of. Those whose blocks take longest come first, and so start first.
using Sharers = JobList<TallGemm, SquareGemm, ShortGemm, FlatGemm, NarrowGemm, MapJob<uint64_t>,
                        MapJob<uint32_t>, ReduceJob<kernels::ElementOp::add, float>, MoveJob,
                        CheckJob<IsFinite<float>>, CheckJob<IsInRange>, BeginRunJob>;
static_assert(Sharers::kLargest <= kThreads * sizeof(uint4), "a block fetches its job in one go");

struct Directory {
  static constexpr int kMost = 32;
  struct Entry {
    unsigned begin, end;  ///< Its blocks
    int place;            ///< Of the job, in the table
    std::uint16_t kind, words;
  };

  const uint4* table;
  Entry entries[kMost];
};

__global__ void __launch_bounds__(kThreads, kResident) run_wave(const __grid_constant__ Directory directory) {
  __shared__ uint4 job[ceil_div(Sharers::kLargest, sizeof(uint4))];
  __shared__ uint4 shared[ceil_div(Sharers::kMostShared, sizeof(uint4))];
  int mine = 0;
  while (blockIdx.x >= directory.entries[mine].end) ++mine;
  const Directory::Entry entry = directory.entries[mine];
  if (threadIdx.x < entry.words) job[threadIdx.x] = directory.table[entry.place + threadIdx.x];
  __syncthreads();
  Sharers::run(entry.kind, job, blockIdx.x - entry.begin, shared);
}

WaveLaunch alone(const Grid& grid) {
  return [queue = grid.queue](const void*, cudaStream_t stream) { queue(stream); };
}

WaveLaunch together(std::span<const Grid* const> grids, std::vector<uint4>& table) {
  Directory directory{};
  unsigned blocks = 0;
  for (size_t i = 0; i < grids.size(); ++i) {
    const auto [kind, bytes] = Sharers::find(grids[i]->job);
    const int64_t place = std::ssize(table), words = ceil_div(std::ssize(bytes), sizeof(uint4));
    table.resize(place + words);
    std::memcpy(&table[place], bytes.data(), bytes.size());
    const unsigned end = blocks + static_cast<unsigned>(grids[i]->blocks);
    directory.entries[i] = {std::exchange(blocks, end), end, static_cast<int>(place),
                            static_cast<std::uint16_t>(kind), static_cast<std::uint16_t>(words)};
  }
  return [=](const void* jobs, cudaStream_t stream) mutable {
    directory.table = static_cast<const uint4*>(jobs);
    launch(run_wave, blocks, stream, directory);
  };
}

}  // namespace

std::vector<WaveLaunch> join(const Wave& wave, std::vector<uint4>& table) {
  std::vector<WaveLaunch> launches;
  std::vector<const Grid*> sharing;
  for (const Grid& grid : wave) {
    if (Sharers::find(grid.job).first >= 0) {
      sharing.push_back(&grid);
    } else {
      launches.push_back(alone(grid));
    }
  }
  // A grid of a few blocks holds nothing up by going first, and would prolong the wave by going last.
  const auto rank = [](const Grid* grid) {
    return std::pair(grid->blocks > 8, Sharers::find(grid->job).first);
  };
  std::stable_sort(sharing.begin(), sharing.end(),
                   [&](const Grid* a, const Grid* b) { return rank(a) < rank(b); });
  for (std::span<const Grid* const> left = sharing; !left.empty();) {
    const size_t count = std::min<size_t>(left.size(), Directory::kMost);
    launches.push_back(count == 1 ? alone(*left[0]) : together(left.first(count), table));
    left = left.subspan(count);
  }
  return launches;
}

}  // namespace pullback::cuda
