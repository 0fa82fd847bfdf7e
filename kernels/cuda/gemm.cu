// Chooses a product's tile. One with few tiles and a long k, as a weight's gradient has, is split along k.
#include <pullback/kernels/bfloat16.h>
#include <pullback/kernels/cuda/gemm.cuh>

namespace pullback::cuda {
namespace {

using kernels::Gemm;

/// About two blocks for each multiprocessor of a large card.
constexpr int64_t kEnoughBlocks = 256;
constexpr int64_t kShallowestSplit = 128, kDeepestSplit = 1 << 30;

template <class T>
Epilogue<T> epilogue_of(const Gemm& gemm, const Call& call) {
  Epilogue<T> epilogue{};
  if (gemm.addend == Gemm::Addend::row) epilogue.row = call.at<T>(2);
  if (gemm.addend == Gemm::Addend::matrix) epilogue.matrix = call.at<T>(2);
  if (gemm.reads_saved()) epilogue.saved = call.at<T>(gemm.inputs() - 1);
  epilogue.finish = gemm.finish;
  return epilogue;
}

/// One thread for each four columns of each row.
template <class T>
__global__ void finish_sums(Epilogue<T> epilogue, T* c, int64_t rows, int64_t n) {
  const int64_t across = ceil_div(n, 4), row = thread_number() / across;
  if (row >= rows) return;
  const int64_t column = 4 * (thread_number() - row * across), at = row * n + column;
  const auto valid = [&](int) { return static_cast<int>(smaller(4, n - column)); };
  epilogue.template apply<1>(c, at, column, 0, valid, [&] { return Quads<T, 1>::load(c + at, 0, valid); });
}

template <class Job>
int64_t count_tiles(const Gemm& gemm) {
  return gemm.batch * ceil_div(gemm.m, Job::kRows) * ceil_div(gemm.n, Job::kColumns);
}

template <class Job>
int64_t count_splits(const Gemm& gemm) {
  const int64_t wanted = kEnoughBlocks / std::max<int64_t>(count_tiles<Job>(gemm), 1);
  return std::max(gemm.k / kDeepestSplit + 1, std::min(wanted, gemm.k / kShallowestSplit));
}

template <class Job, class T = float>
Routine tiled(const Gemm& gemm) {
  const int64_t splits = count_splits<Job>(gemm), count = gemm.batch * gemm.m * gemm.n;
  const auto job_of = [=](const Call& call) {
    return Job{.a = call.at<T>(0),
               .b = call.at<T>(1),
               .c = call.at<T>(gemm.inputs()),
               .epilogue = {},
               .batch = gemm.batch,
               .m = gemm.m,
               .n = gemm.n,
               .k = gemm.k,
               .splits = static_cast<int>(splits),
               .split_depth = static_cast<int>(ceil_div(gemm.k, splits * Job::kDepth) * Job::kDepth),
               .transpose_a = gemm.transpose_a,
               .transpose_b = gemm.transpose_b};
  };
  if (splits == 1) {
    return {[=](const Call& call) -> std::vector<Grid> {
      Job job = job_of(call);
      job.epilogue = epilogue_of<T>(gemm, call);
      if (gemm.resume) job.epilogue.resumed = job.c;
      return {grid_of(job)};
    }};
  }
  const Routine sum =
      prepare(kernels::Reduce{kernels::Reduce::Kind::sum, gemm.dtype, {1, splits, count}, gemm.resume});
  const auto grids = [=](const Call& call) {
    Job job = job_of(call);
    void* const parts_and_c[] = {call.workspace, job.c};
    job.c = static_cast<T*>(call.workspace);
    std::vector<Grid> all = sum.grids({parts_and_c, job.c + splits * count});
    all.insert(all.begin(), grid_of(job));
    add_epilogue(gemm, call, all);
    return all;
  };
  return {grids, splits * count * size_of(gemm.dtype) + sum.workspace_bytes};
}

template <class Job>
bool fills_a_card(const Gemm& gemm) {
  return gemm.m > Job::kRows / 2 && 2 * count_tiles<Job>(gemm) * count_splits<Job>(gemm) > kEnoughBlocks;
}

__global__ void round_operand(const uint32_t* from, uint32_t* to, int64_t count) {
  if (const int64_t i = thread_number(); i < count) to[i] = kernels::rounded_to_bfloat16(from[i]);
}

/// Rounds copies of a and b, and multiplies those in float32.
Routine in_bfloat16(Gemm gemm) {
  gemm.precision = Precision::float32;
  const Routine product = prepare(gemm);
  const std::array counts{gemm.batch * gemm.m * gemm.k, gemm.batch * gemm.k * gemm.n};
  const auto room = [](int64_t count) { return ceil_div(count, 64) * 64; };
  const auto grids = [=](const Call& call) {
    std::vector<void*> arguments(call.arguments, call.arguments + gemm.inputs() + 1);
    auto* next = static_cast<uint32_t*>(call.workspace);
    std::vector<Grid> all;
    for (size_t operand = 0; operand < 2; next += room(counts[operand++])) {
      all.push_back(each(round_operand, counts[operand], call.at<uint32_t>(operand), next, counts[operand]));
      arguments[operand] = next;
    }
    for (const Grid& grid : product.grids({arguments.data(), next})) all.push_back(grid);
    return all;
  };
  return {grids, (room(counts[0]) + room(counts[1])) * size_of(gemm.dtype) + product.workspace_bytes};
}

}  // namespace

Routine prepare(const Gemm& kernel) {
  if (kernel.precision == Precision::bfloat16) return in_bfloat16(kernel);
  if (kernel.dtype == DType::float64) return tiled<DoubleGemm, double>(kernel);
  if (kernel.n <= 8) return tiled<NarrowGemm>(kernel);
  if (kernel.m <= 8) return tiled<FlatGemm>(kernel);
  if (fills_a_card<TallGemm>(kernel)) return tiled<TallGemm>(kernel);
  return fills_a_card<SquareGemm>(kernel) ? tiled<SquareGemm>(kernel) : tiled<ShortGemm>(kernel);
}

void add_epilogue(const Gemm& kernel, const Call& call, std::vector<Grid>& grids) {
  if (kernel.addend == Gemm::Addend::none && kernel.finish == Gemm::Finish::none) return;
  const int64_t rows = kernel.batch * kernel.m;
  grids.push_back(with_float(kernel.dtype, [&](auto zero) {
    using T = decltype(zero);
    return each(finish_sums<T>, rows * ceil_div(kernel.n, 4), epilogue_of<T>(kernel, call),
                call.at<T>(kernel.inputs()), rows, kernel.n);
  }));
}

}  // namespace pullback::cuda
