// The kernel that runs a block program. `RowStep` is code from a higher layer that a task may call for each
// row:
//
//   __device__ void operator()(const int64_t* parameters, int64_t row, const void* a, const void* b, void*
//   out)
#pragma once

#include <pullback/kernels/cuda/block_tasks.cuh>
#include <pullback/kernels/cuda/map.cuh>

namespace pullback::cuda {

extern __shared__ uint4 dynamic_shared[];

template <class T>
__device__ T* shared_at(int64_t offset) {
  return reinterpret_cast<T*>(reinterpret_cast<char*>(dynamic_shared) + offset);
}

/// Other threads change these by atomics, so no copy in a register or in L1 will do.
__device__ inline int read_afresh(const int& word) { return *static_cast<const volatile int*>(&word); }

struct BlockFlags {
  int worst;  ///< The highest mark of a failure that the block knows of, or 0
  int is_last;
};

template <class RowStep>
class BlockInterpreter {
 public:
  __device__ BlockInterpreter(const BlockLaunch& launch, bool is_tail)
      : launch_(launch), program_(launch.parts[is_tail ? 1 : 0]), is_tail_(is_tail) {}

  __device__ void run() {
    load();
    const int64_t begin = is_tail_ ? 0 : int64_t{blockIdx.x} * launch_.rows_in_block;
    const int64_t own = is_tail_ ? 0 : smaller(launch_.rows_in_block, launch_.rows - begin);
    const int64_t turns = is_tail_ ? 1 : launch_.times > 0 ? launch_.times : ceil_div(own, launch_.tile);
    // All three sections pass through one call, which is thus compiled once.
    for (int64_t turn = -1; turn <= turns; ++turn) {
      const int section = turn < 0 ? 0 : turn < turns ? 1 : 2;
      const int64_t done = section == 1 && launch_.times == 0 ? turn * launch_.tile : 0;
      first_row_ = begin + done;
      rows_ = static_cast<int>(smaller(launch_.tile, own - done));
      for (int phase = program_.sections[section]; phase < program_.sections[section + 1]; ++phase) {
        run_phase(phase);
        __syncthreads();
      }
    }
    is_tail_ ? end_run() : store_sums();
  }

 private:
  static __device__ int& worst() { return shared_at<BlockFlags>(0)->worst; }
  __device__ int sum_quads() const { return is_tail_ ? 0 : launch_.sum_floats / 4; }

  __device__ void load() const {
    __syncthreads();
    for (int word = thread_in_block(); word < program_.words; word += kThreads)
      shared_at<uint4>(BlockProgram::kImage)[word] = launch_.constants[program_.first_word + word];
    for (int quad = thread_in_block(); quad < sum_quads(); quad += kThreads)
      shared_at<uint4>(launch_.sums)[quad] = {};
    if (const Failures* failures = launch_.fault.failures; threadIdx.x == 0)
      worst() = read_afresh(failures->earlier) != 0 ? INT32_MAX : read_afresh(failures->this_run);
    __syncthreads();
  }

  __device__ void store_sums() const {
    for (int quad = thread_in_block(); quad < sum_quads(); quad += kThreads)
      reinterpret_cast<uint4*>(launch_.partials)[int64_t{blockIdx.x} * sum_quads() + quad] =
          shared_at<uint4>(launch_.sums)[quad];
  }

  __device__ void end_run() const {
    if (launch_.ends_run && threadIdx.x == 0 && worst() != 0 && worst() != INT32_MAX)
      launch_.fault.failures->earlier = worst();
  }

  /// In a loop, the first failure would otherwise lose to its consequences in the next turn.
  __device__ void fail(const Task& task) const {
    if (launch_.times > 0 && read_afresh(worst()) != 0) return;
    atomicMax(&worst(), launch_.fault.mark - task.number);
    atomicMax(&launch_.fault.failures->this_run, launch_.fault.mark - task.number);
  }

  __device__ bool is_forbidden(const Task& task) const {
    return task.commits && read_afresh(worst()) >= (launch_.times > 0 ? 1 : launch_.fault.mark - task.number);
  }

  __device__ const Place& place(const Task& task, int operand) const {
    return shared_at<Place>(program_.places)[task.places + operand];
  }

  template <class T>
  __device__ T* at(const Task& task, int operand) const {
    const Place where = place(task, operand);
    char* const base = where.argument == Place::kShared
                           ? shared_at<char>(0)
                           : static_cast<char*>(launch_.arguments[where.argument]);
    return reinterpret_cast<T*>(base + where.offset + first_row_ * where.pitch);
  }

  __device__ void run_phase(int number) const {
    const Phase* const phase = shared_at<Phase>(program_.phases) + number;
    const int warp = thread_in_block() / kWarp, end = phase->end;
    for (int index = number == 0 ? 0 : phase[-1].end; index < end; ++index) {
      const Task& task = shared_at<Task>(program_.tasks)[index];
      const int item = (warp + kBlockWarps - task.first_warp) % kBlockWarps;
      if (item >= task.items || (task.is_for_first_block && blockIdx.x != 0) || is_forbidden(task)) continue;
      const int count = task.per_row * rows_ + task.fixed;
      switch (task.kind) {
        case Task::Kind::map: map<uint32_t>(task, count, item, phase->registers[warp]); break;
        case Task::Kind::wide_map: map<uint64_t>(task, count, item, phase->registers[warp]); break;
        case Task::Kind::move: move(task, count, item); break;
        case Task::Kind::product: multiply(task, item); break;
        case Task::Kind::reduce: reduce(task, count, item); break;
        case Task::Kind::check: check(task, count, item); break;
        case Task::Kind::random: draw(task, count, item); break;
        case Task::Kind::row_step: step_rows(task, item); break;
      }
    }
  }

  template <class Slot>
  __device__ void map(const Task& task, int count, int item, int registers) const {
    using Lanes = MapLanes<Slot>;
    const Lanes lanes{shared_at<Instruction>(program_.instructions) + task.map.instructions, task.map.loads,
                      task.map.length, shared_at<kernels::Axis>(program_.axes) + task.map.axes};
    const auto locate = [&](const Instruction& access) -> MapMemory {
      const auto operand = static_cast<int>(access.bits);
      return {at<char>(task, operand), place(task, operand).argument != Place::kShared};
    };
    for_each_number(item, (count + Lanes::kLanes - 1) / Lanes::kLanes, [&](int pack) {
      lanes.run(int64_t{pack} * Lanes::kLanes, count,
                shared_at<typename Lanes::Pack>(registers) + lane_in_warp(), kWarp, Fault{}, locate);
    });
  }

  __device__ Indices indices_of(const Task& task, int operand, int count) const {
    if (task.index_limit == 0) return {nullptr, 1, 1, false};
    return {at<char>(task, operand), count, task.index_limit, task.dtype == DType::int64};
  }

  __device__ void move(const Task& task, int count, int item) const {
    const MoveTask how = task.move;
    const Indices indices = indices_of(task, 2, count / how.inner);
    const auto in_words = [&](auto word) {
      using Word = decltype(word);
      if (!move_words(how, at<Word>(task, 0), at<Word>(task, 1), indices, count, item)) fail(task);
    };
    how.word_bytes == 16  ? in_words(uint4{})
    : how.word_bytes == 4 ? in_words(uint32_t{})
                          : in_words(std::uint8_t{});
  }

  __device__ void multiply(const Task& task, int item) const {
    const auto local = [&](int operand) {
      return shared_at<float>(static_cast<int>(place(task, operand).offset));
    };
    const ProductTask how = task.product;
    SharedProduct{local(0),
                  local(1),
                  local(2),
                  local(3),
                  local(4),
                  how,
                  task.is_over_rows ? how.other : rows_,
                  task.is_over_rows ? rows_ : how.other,
                  task.is_over_rows}(item);
  }

  __device__ void reduce(const Task& task, int count, int item) const {
    const ReduceTask how = task.reduce;
    const int length = task.is_over_rows ? how.length * rows_ : how.length;
    with_type(task.dtype, [&](auto zero) {
      using T = decltype(zero);
      if constexpr (sizeof(T) >= 4) {
        const T* const x = at<T>(task, 0);
        how.is_max
            ? reduce_values<kernels::ElementOp::maximum>(how, length, false, x, at<T>(task, 1), count, item)
            : reduce_values<kernels::ElementOp::add>(how, length, task.is_over_rows, x, at<T>(task, 1), count,
                                                     item);
      }
    });
  }

  __device__ void check(const Task& task, int count, int item) const {
    const Indices indices = indices_of(task, 0, count);
    const void* const values = at<char>(task, 0);
    bool all_pass = true;
    for_each_number(item, count, [&](int i) {
      all_pass &= task.index_limit > 0           ? indices[i] < indices.length
                  : task.dtype == DType::float32 ? std::isfinite(static_cast<const float*>(values)[i])
                                                 : std::isfinite(static_cast<const double*>(values)[i]);
    });
    if (!all_pass) fail(task);
  }

  __device__ void draw(const Task& task, int count, int item) const {
    const uint64_t* const state = at<uint64_t>(task, 0);
    task.dtype == DType::float32 ? draw_values(state, at<float>(task, 1), count, item)
                                 : draw_values(state, at<int64_t>(task, 1), count, item);
  }

  __device__ void step_rows(const Task& task, int item) const {
    for_each_number(item, rows_, [&](int row) {
      RowStep{}(launch_.parameters, row, at<char>(task, 0), at<char>(task, 1), at<char>(task, 2));
    });
  }

  const BlockLaunch& launch_;
  const BlockProgram& program_;
  bool is_tail_;
  int64_t first_row_ = 0;
  int rows_ = 0;
};

/// Each warp adds every eighth block's sums, and one warp then adds those.
__device__ inline void add_partial_sums(const BlockLaunch& launch) {
  using Quad = SharedProduct::Quad;
  const int quads = launch.sum_floats / 4, quad = static_cast<int>(blockIdx.x) * kWarp + lane_in_warp();
  Quad* const shares = shared_at<Quad>(BlockProgram::kImage);
  const auto add = [](Quad& total, const Quad more) {
#pragma unroll
    for (int i = 0; i < 4; ++i) total.at[i] += more.at[i];
  };
  Quad total{};
#pragma unroll 8
  for (int block = thread_in_block() / kWarp; block < (quad < quads ? launch.partial_blocks : 0);
       block += kBlockWarps)
    add(total, reinterpret_cast<const Quad*>(launch.partials)[int64_t{block} * quads + quad]);
  shares[threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.x >= kWarp || quad >= quads) return;
  for (int warp = 1; warp < kBlockWarps; ++warp) add(total, shares[warp * kWarp + lane_in_warp()]);
  const auto* columns = reinterpret_cast<const SumColumns*>(launch.constants + launch.sum_columns);
  for (const SumColumns* const last = columns + launch.sum_count - 1;
       columns != last && columns[1].first <= 4 * quad;)
    ++columns;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (const int at = 4 * quad + i - columns->first; at < columns->count)
      static_cast<float*>(launch.arguments[columns->argument])[at] = total.at[i];
  }
}

/// True in the one block that finishes last, which then sees all that the others wrote.
__device__ inline bool finishes_last(const BlockLaunch& launch) {
  int& is_last = shared_at<BlockFlags>(0)->is_last;
  __threadfence();
  __syncthreads();
  // The count wraps round to 0, ready for the next launch.
  if (threadIdx.x == 0) is_last = atomicInc(&launch.constants->x, gridDim.x - 1) == gridDim.x - 1 ? 1 : 0;
  __syncthreads();
  __threadfence();
  return is_last != 0;
}

template <class RowStep>
__global__ void __launch_bounds__(kThreads, 1) run_block_program(const __grid_constant__ BlockLaunch launch) {
  if (launch.partial_blocks > 0) add_partial_sums(launch);
#pragma unroll 1
  for (int part = 0; part < 2; ++part) {
    if (launch.parts[part].words > 0 && (part == 0 || finishes_last(launch)))
      BlockInterpreter<RowStep>(launch, part == 1).run();
  }
}

/// A `kernels::External::BlockLauncher`.
template <class RowStep>
void launch_block_program(const void* block_launch, void* stream) {
  const auto& program = *static_cast<const BlockLaunch*>(block_launch);
  check(cudaFuncSetAttribute(run_block_program<RowStep>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             program.most_shared_bytes),
        "allowing a kernel its shared memory");
  launch_with_shared(run_block_program<RowStep>, program.blocks, program.shared_bytes,
                     static_cast<cudaStream_t>(stream), program);
}

}  // namespace pullback::cuda
