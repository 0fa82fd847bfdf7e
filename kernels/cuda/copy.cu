#include <numeric>

#include <pullback/kernels/cuda/move.cuh>

namespace pullback::cuda {
namespace {

struct CopiesJob {
  [[maybe_unused]] static constexpr int kResident = 4;  // Only nvcc reads it.
  static constexpr int kMost = 16;
  using Shared = NothingShared;

  MoveJob copies[kMost];
  int64_t ends[kMost];  ///< Each copy's last block, plus 1
  int count;

  int64_t blocks() const { return ends[count - 1]; }

  __device__ void operator()(unsigned block, Shared& shared) const {
    int mine = 0;
    while (block >= ends[mine]) ++mine;
    copies[mine](static_cast<unsigned>(mine == 0 ? block : block - ends[mine - 1]), shared);
  }
};

}  // namespace

void queue_copies(const std::vector<Copy>& copies, cudaStream_t stream) {
  for (size_t next = 0; next < copies.size();) {
    CopiesJob job{};
    for (int64_t blocks = 0; job.count < CopiesJob::kMost && next < copies.size(); ++job.count, ++next) {
      job.copies[job.count] = copy_rows(copies[next].from, copies[next].to, 1, copies[next].bytes, 0, {});
      job.ends[job.count] = blocks += job.copies[job.count].blocks();
    }
    queue_job(job, stream);
  }
}

Routine prepare(const kernels::Concatenate& kernel) {
  const int64_t pitch = std::accumulate(kernel.row_bytes.begin(), kernel.row_bytes.end(), int64_t{0});
  const auto grids = [=](const Call& call) {
    std::vector<Grid> parts;
    char* out = call.at<char>(kernel.row_bytes.size());
    for (size_t part = 0; part < kernel.row_bytes.size(); out += kernel.row_bytes[part++])
      parts.push_back(grid_of(
          copy_rows(call.arguments[part], out, kernel.rows, kernel.row_bytes[part], pitch, call.guard)));
    return parts;
  };
  return {.grids = grids, .in_any_order = true};
}

}  // namespace pullback::cuda
