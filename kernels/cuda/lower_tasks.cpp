#include <algorithm>
#include <bit>
#include <numeric>

#include <pullback/kernels/cuda/lower_tasks.h>
#include <pullback/kernels/error.h>

namespace pullback::cuda {
namespace {

using kernels::FusedSteps;
using Operand = FusedSteps::Operand;

constexpr int64_t kLanes = 32, kEndless = INT32_MAX;

int narrowed(int64_t count) { return static_cast<int>(count); }
int64_t warps_for(int64_t threads) { return (threads + kLanes - 1) / kLanes; }

/// How many threads should share a sum of this length.
int team_for(int64_t length, int64_t most) {
  return narrowed(std::min<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(length / 4, 1)), most));
}

/// A move, in bytes.
struct Move {
  Operand from, to;
  int64_t bytes, inner = kEndless, from_slice = 0, to_slice = 0, from_index = 0, to_index = 0;
  int64_t element = 0, from_element = 0;  ///< The size and the stride of elements that are not read in a run
};

class TaskLowering {
 public:
  TaskLowering(const FusedSteps::Step& step, int64_t rows, int tile)
      : step_(step), rows_(rows), tile_(tile) {}

  std::vector<TaskGroup> run() {
    groups_.push_back({{}, step_.inputs, step_.outputs, false, step_.commits});
    std::visit([this](const auto& kernel) { lower(kernel); }, step_.kernel);
    return std::move(groups_);
  }

 private:
  bool is_whole() const { return step_.span == FusedSteps::Span::whole; }
  bool is_sum() const { return step_.span == FusedSteps::Span::sum; }
  int64_t in_tile(const Task& task) const { return int64_t{task.per_row} * tile_ + task.fixed; }

  /// `count` is for all rows.
  LooseTask& add(Task::Kind kind, DType dtype, int64_t count, std::vector<Operand> operands) {
    LooseTask& loose = groups_.back().tasks.emplace_back();
    loose.operands = std::move(operands);
    loose.cost = 500;
    Task& task = loose.task;
    task.kind = kind;
    task.dtype = dtype;
    task.is_over_rows = is_sum();
    task.commits = groups_.back().commits;
    task.number = step_.number;
    (step_.span == FusedSteps::Span::rows ? task.per_row : task.fixed) =
        narrowed(step_.span == FusedSteps::Span::rows ? count / rows_ : count);
    task.items = narrowed(warps_for(in_tile(task)));
    return loose;
  }

  std::vector<Operand> all_operands() const {
    std::vector<Operand> operands = step_.inputs;
    operands.insert(operands.end(), step_.outputs.begin(), step_.outputs.end());
    return operands;
  }

  LooseTask& add_move(const Move& move) {
    // A tile's first row is a multiple of 4, which a pitch must make whole words of.
    const int64_t sizes = move.from.offset | move.to.offset | 4 * move.from.pitch | 4 * move.to.pitch |
                          move.from_slice | move.to_slice | move.from_index | move.to_index |
                          (move.inner == kEndless ? 0 : move.inner) |
                          (is_whole() ? move.bytes : move.bytes / rows_);
    const int64_t word = move.element > 0 ? move.element : sizes % 16 == 0 ? 16 : sizes % 4 == 0 ? 4 : 1;
    LooseTask& loose = add(Task::Kind::move, {}, move.bytes / word, {move.from, move.to});
    const auto words = [&](int64_t bytes) { return narrowed(bytes == kEndless ? kEndless : bytes / word); };
    loose.task.move = {
        words(move.inner),    words(move.from_slice), move.element > 0 ? words(move.from_element) : 1,
        words(move.to_slice), words(move.from_index), words(move.to_index),
        narrowed(word)};
    loose.task.items = narrowed(warps_for((in_tile(loose.task) + MoveTask::kTurns - 1) / MoveTask::kTurns));
    return loose;
  }

  /// Slices, transposes and copies need no registers.
  bool lower_as_move(const kernels::Map& map) {
    const kernels::Term& load = map.terms[0];
    const int64_t size = size_of(load.dtype);
    const std::vector<kernels::Axis>& axes = load.layout.axes();
    if (map.terms.size() != 1 || map.stores.size() != 1 || load.kind != kernels::Term::Kind::load)
      return false;
    Move move{step_.inputs[load.input], step_.outputs[0], map.count * size};
    if (load.layout.is_dense()) return add_move(move), true;
    if (axes.size() > 2 || size == 8 ||
        std::ranges::any_of(axes, [&](const auto& axis) { return axis.stride * size >= kEndless; }))
      return false;
    move.to_slice = move.inner = axes.size() == 2 ? axes[1].extent * size : size;
    move.from_slice = axes[0].stride * size;
    move.element = size;
    move.from_element = axes.back().stride * size;
    return add_move(move), true;
  }

  void lower(const kernels::Map& map) {
    if (lower_as_move(map)) return;
    MapCode code = assemble(map);
    LooseTask& loose =
        add(code.is_wide ? Task::Kind::wide_map : Task::Kind::map, {}, map.count, all_operands());
    const int64_t in_pack = code.is_wide ? 2 : 4;
    loose.task.items = narrowed(warps_for((in_tile(loose.task) + in_pack - 1) / in_pack));
    loose.cost += 60 * narrowed(std::ssize(code.instructions));
    loose.code = std::move(code);
  }

  void lower(const kernels::Gemm& gemm) {
    const Operand& c = step_.outputs[0];
    const bool has_addend = gemm.addend != kernels::Gemm::Addend::none;
    LooseTask& loose = add(Task::Kind::product, gemm.dtype, gemm.m * gemm.n,
                           {step_.inputs[0], step_.inputs[1], c, has_addend ? step_.inputs[2] : c,
                            gemm.reads_saved() ? step_.inputs.back() : c});
    const bool has_tiles = gemm.n % 4 == 0 && (!is_sum() || gemm.m % 4 == 0);
    // Along k, neighbouring threads read neighbouring banks of a. A sum over the rows has that already.
    const int lanes = has_tiles ? 0 : is_sum() ? 1 : team_for(gemm.k, 16);
    loose.task.product = {narrowed(gemm.n), narrowed(is_sum() ? gemm.m : gemm.k), lanes, gemm.addend,
                          gemm.finish};
    loose.task.items =
        narrowed(warps_for(has_tiles ? in_tile(loose.task) / 16 : in_tile(loose.task) * lanes));
    loose.cost = 100 + narrowed(is_sum() ? tile_ : gemm.k) * (has_tiles ? 40 : 10) / std::max(lanes, 1);
  }

  void lower(const kernels::Reduce& reduce) {
    const auto [outer, all, inner] = reduce.view;
    const int64_t length = is_sum() ? all / rows_ : all, in_all = is_sum() ? length * tile_ : length;
    LooseTask& loose = add(Task::Kind::reduce, reduce.dtype, outer * inner, all_operands());
    const int lanes = inner == 1 ? team_for(in_all, kLanes) : 1;
    loose.task.reduce = {narrowed(length), narrowed(inner), lanes, reduce.kind == kernels::Reduce::Kind::max};
    loose.task.items = narrowed(warps_for(in_tile(loose.task) * lanes));
    loose.cost += narrowed(10 * in_all / lanes);
  }

  void lower(const kernels::Indexed& indexed) {
    const bool takes = indexed.kind == kernels::Indexed::Kind::take;
    const int64_t inner = indexed.view.inner * size_of(indexed.dtype);
    const Operand& indices = step_.inputs[1];
    const auto give_indices = [&](Task& task) {
      task.dtype = indexed.index_dtype;
      task.index_limit = indexed.view.length;
    };
    if (!takes) {  // No row is written unless every index fits.
      groups_.push_back({{}, {indices}, {}, /*can_fail=*/true, false});
      Task& check = add(Task::Kind::check, {}, 0, {indices}).task;
      check.fixed = narrowed(indexed.count);
      check.items = 1;
      give_indices(check);
      std::swap(groups_[0], groups_[1]);
    }
    Move move{step_.inputs[takes ? 0 : 2], step_.outputs[0], indexed.count * inner,
              indexed.count == 1 ? kEndless : inner};
    (takes ? move.from_index : move.to_index) = (takes ? move.to_slice : move.from_slice) = inner;
    LooseTask& loose = add_move(move);
    loose.operands.push_back(indices);
    give_indices(loose.task);
    groups_.back().can_fail = takes;
  }

  void lower(const kernels::Concatenate& concatenate) {
    const int64_t pitch = std::reduce(concatenate.row_bytes.begin(), concatenate.row_bytes.end());
    Operand to = step_.outputs[0];
    for (size_t part = 0; part < step_.inputs.size(); to.offset += concatenate.row_bytes[part++]) {
      if (const int64_t bytes = concatenate.row_bytes[part]; bytes > 0)
        add_move({step_.inputs[part], to, concatenate.rows * bytes, bytes, bytes, pitch});
    }
  }

  void lower(const kernels::CheckFinite& check) {
    add(Task::Kind::check, check.dtype, check.count, step_.inputs);
    groups_.back().can_fail = true;
  }

  void lower(const kernels::Random& random) {
    add(Task::Kind::random, random.dtype, random.count, all_operands());
  }
  void lower(const kernels::External&) { add(Task::Kind::row_step, {}, rows_, all_operands()).cost = 5000; }

  template <class Other>
  void lower(const Other&) {
    fail("a block program cannot hold ", step_.kernel);
  }

  const FusedSteps::Step& step_;
  int64_t rows_;
  int tile_;
  std::vector<TaskGroup> groups_;
};

}  // namespace

std::vector<TaskGroup> lower_to_tasks(const FusedSteps::Step& step, int64_t rows, int tile) {
  return TaskLowering(step, rows, tile).run();
}

}  // namespace pullback::cuda
