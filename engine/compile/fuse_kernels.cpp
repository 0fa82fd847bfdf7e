// On a GPU, a plan is cut into stages. In each, one kernel takes blocks of rows through all that they can do
// alone, one block does the small steps that follow, and then come the steps that fit in neither.
#include <algorithm>
#include <map>
#include <set>

#include <pullback/engine/compile/fused_step.h>
#include <pullback/engine/compile/passes.h>

namespace pullback::compiler {
namespace {

using kernels::Gemm;

/// The rows that a step would have, if it is one that a kernel is worth building around.
int64_t rows_of(const Step& step) {
  if (const auto* external = step.as<kernels::External>()) return external->rows;
  const Gemm* gemm = step.as<Gemm>();
  return gemm != nullptr && !gemm->transpose_a ? gemm->m : 0;
}

bool writes_variable(const Program& program, const Step& step) {
  return std::ranges::any_of(step.outputs, [&](const Reference& output) {
    return program.values[output.value].home == Home::variable;
  });
}

/// Decides which steps are divided by rows: the products, and whatever streams into or out of those.
class RowFinder {
 public:
  explicit RowFinder(const Program& program)
      : rows(program.steps.size()),
        divisions(program.steps.size()),
        program_(program),
        producers_(program.producers()) {
    const std::vector<int64_t> counts = row_counts(program);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (const int64_t count = rows_of(program.steps[i]); std::ranges::count(counts, count) > 0)
        take_if(i, count, [](const Division&) { return true; });
    }
    spread();
    // A large step with short rows, such as a constant's sum over the batch, need not touch a product.
    const auto has_short_rows = [](const Division& division) {
      return division.output_pitch <= 4 &&
             std::ranges::all_of(division.input_pitch, [](int64_t pitch) { return pitch <= 4; });
    };
    for (size_t i = 0; i < rows.size(); ++i) {
      for (const int64_t count : counts) {
        if (!suits_one_block(program, program.steps[i])) take_if(i, count, has_short_rows);
      }
    }
    spread();
  }

  std::vector<int64_t> rows;
  std::vector<std::optional<Division>> divisions;

 private:
  template <class Test>
  bool take_if(size_t step, int64_t count, Test test) {
    if (rows[step] != 0 || writes_variable(program_, program_.steps[step])) return false;
    std::optional<Division> division = divide_among_blocks(program_, program_.steps[step], count);
    if (!division || !test(*division)) return false;
    rows[step] = count;
    divisions[step] = std::move(division);
    return true;
  }

  bool spread_along_inputs(size_t reader) {
    const Step& step = program_.steps[reader];
    bool has_spread = false;
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      const int writer = producers_[step.inputs[input].value];
      if (writer < 0) continue;
      if (rows[reader] != 0)
        has_spread |= take_if(writer, rows[reader], [&](const Division& written) {
          return streams(written, *divisions[reader], step, input);
        });
      if (rows[writer] != 0)
        has_spread |= take_if(reader, rows[writer], [&](const Division& read) {
          return streams(*divisions[writer], read, step, input);
        });
    }
    return has_spread;
  }

  void spread() {
    for (bool has_spread = true; has_spread;) {
      has_spread = false;
      for (size_t i = 0; i < rows.size(); ++i) has_spread |= spread_along_inputs(i);
      for (size_t i = rows.size(); i-- > 0;) has_spread |= spread_along_inputs(i);
    }
  }

  const Program& program_;
  std::vector<int> producers_;
};

/// Puts each step in the earliest stage that keeps the effect of running them in order.
class Stager {
 public:
  struct Stage {
    std::map<int64_t, std::vector<Fusion::Member>> bodies;  ///< By their rows
    std::vector<Step> tail, others;
    std::map<std::pair<int64_t, int>, int> repeated;  ///< For a body and a value, the body's own copy
  };

  explicit Stager(Program& program) : program_(program), found_(program), producers_(program.producers()) {
    for (size_t i = 0; i < program.steps.size(); ++i) add(i);
  }

  std::vector<Stage> stages;

 private:
  /// A position is three times the stage, plus one of these.
  enum Part : std::uint8_t { kBody, kTail, kOthers, kParts };

  /// The first position in this part that comes after an earlier step's. Tails and the others run in order.
  static int after(int earlier, int part) {
    const int same_stage = earlier / kParts * kParts + part;
    return earlier < 0                                                        ? part
           : same_stage > earlier || (same_stage == earlier && part != kBody) ? same_stage
                                                                              : same_stage + kParts;
  }

  int last_of(const std::map<int64_t, int>& positions, int value) const {
    const auto found = positions.find(program_.storage_of(value));
    return found == positions.end() ? -1 : found->second;
  }

  /// Whether each block may work a value out for itself, as it does exp(log_std), instead of waiting for a
  /// launch.
  bool is_cheap(int value, int depth = 0) const {  // NOLINT(misc-no-recursion)
    const int producer = producers_[value];
    if (producer < 0 || depth > 3 || found_.rows[producer] != 0) return false;
    const Step& step = program_.steps[producer];
    const auto* map = step.as<kernels::Map>();
    const auto is_intact = [&](const Reference& input) {
      return program_.values[input.value].home != Home::variable || last_of(written_, input.value) < 0;
    };
    return map != nullptr && map->count > 0 && map->count <= 256 && !writes_variable(program_, step) &&
           std::ranges::all_of(step.inputs, is_intact);
  }

  /// The first body that can have all of a value.
  int first_body_with(int value, int depth = 0) const {  // NOLINT(misc-no-recursion)
    if (!is_cheap(value, depth)) return after(last_of(written_, value), kBody);
    int position = 0;
    for (const Reference& input : program_.steps[producers_[value]].inputs)
      position = std::max(position, first_body_with(input.value, depth + 1));
    return position;
  }

  /// Returns what the body should read in its place.
  int bring_into_body(int value, int position, int64_t rows, int depth = 0) {  // NOLINT(misc-no-recursion)
    if (!is_cheap(value, depth)) return note(read_, value, position), value;
    auto& repeated = stages[position / kParts].repeated;
    if (!repeated.contains({rows, value})) {
      Step step = program_.steps[producers_[value]];
      for (Reference& input : step.inputs)
        input.value = bring_into_body(input.value, position, rows, depth + 1);
      for (Reference& output : step.outputs) {
        const Value copy{program_.values[output.value].dtype, program_.values[output.value].count};
        output.value = repeated[{rows, int{output.value}}] = program_.add_value(copy);
      }
      stages[position / kParts].bodies[rows].push_back({step, std::nullopt});
    }
    return repeated[{rows, value}];
  }

  void note(std::map<int64_t, int>& positions, int value, int position) const {
    positions[program_.storage_of(value)] = std::max(last_of(positions, value), position);
  }

  int position_in_body(size_t index) const {
    const Step& step = program_.steps[index];
    int position = 0;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const int value = step.inputs[i].value, producer = producers_[value];
      const bool streams_in = producer >= 0 && found_.rows[producer] == found_.rows[index] &&
                              streams(*found_.divisions[producer], *found_.divisions[index], step, i);
      position = std::max(position, streams_in ? last_of(written_, value) : first_body_with(value));
    }
    // A kernel is compiled with the code of one.
    return step.as<kernels::External>() != nullptr ? std::max(position, after(last_external_, kBody))
                                                   : position;
  }

  int position_after_bodies(const Step& step) const {
    int earlier = writes_variable(program_, step) ? last_check_ : -1;
    for (const Reference& input : step.inputs) earlier = std::max(earlier, last_of(written_, input.value));
    for (const Reference& output : step.outputs)
      earlier = std::max({earlier, last_of(written_, output.value), last_of(read_, output.value)});
    return after(earlier, suits_one_block(program_, step) ? kTail : kOthers);
  }

  void add(size_t index) {
    Step step = program_.steps[index];
    const int64_t rows = found_.rows[index];
    const int position = rows != 0 ? position_in_body(index) : position_after_bodies(step);
    stages.resize(std::max<size_t>(stages.size(), position / kParts + 1));
    for (Reference& input : step.inputs)
      rows != 0 ? void(input.value = bring_into_body(input.value, position, rows))
                : note(read_, input.value, position);
    for (const Reference& output : step.outputs) note(written_, output.value, position);
    if (step.can_fail()) last_check_ = std::max(last_check_, position);
    if (step.as<kernels::External>() != nullptr) last_external_ = std::max(last_external_, position);
    Stage& stage = stages[position / kParts];
    if (rows != 0) return stage.bodies[rows].push_back({std::move(step), found_.divisions[index]});
    (position % kParts == kTail ? stage.tail : stage.others).push_back(std::move(step));
  }

  Program& program_;
  RowFinder found_;
  std::vector<int> producers_;
  std::map<int64_t, int> written_, read_;  ///< By storage, the last position
  int last_check_ = -1, last_external_ = -1;
};

/// Drops the cheap steps that only bodies read, and returns how often each value is then read.
std::vector<int> drop_unread(const Program& program, std::vector<Stager::Stage>& stages) {
  std::vector<int> uses(program.values.size());
  for (const int result : program.results) ++uses[result];
  const auto count_reads = [&](const Step& step) {
    for (const Reference& input : step.inputs) ++uses[input.value];
  };
  const auto is_needed = [&](const Reference& output) {
    return uses[output.value] > 0 || program.values[output.value].home != Home::undecided;
  };
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile views.
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    std::ranges::for_each(stage->others, count_reads);
    for (size_t i = stage->tail.size(); i-- > 0;) {
      const Step& step = stage->tail[i];
      step.can_fail() || std::ranges::any_of(step.outputs, is_needed)
          ? count_reads(step)
          : void(stage->tail.erase(stage->tail.begin() + static_cast<ptrdiff_t>(i)));
    }
    for (const auto& [rows, body] : stage->bodies)
      std::ranges::for_each(body, count_reads, &Fusion::Member::step);
  }
  return uses;
}

/// Appends it as one kernel, or else in smaller pieces.
void emit(Program& program, const Fusion& fusion,
          const std::vector<int>& uses) {  // NOLINT(misc-no-recursion)
  constexpr size_t kLongestTail = 200;
  const auto& [rows, body, tail] = fusion;
  if (body.size() + tail.size() > 1 && body.size() != 1 && tail.size() <= kLongestTail) {
    Step step = fused_step(program, fusion, uses);
    if (program.device.backend().can_run(step.kernel)) return program.steps.push_back(std::move(step));
  }
  if (!body.empty() && !tail.empty()) {
    emit(program, {rows, body}, uses);
    emit(program, {.tail = tail}, uses);
  } else if (tail.size() > 1) {
    const auto middle = tail.begin() + std::ssize(tail) / 2;
    emit(program, {.tail = {tail.begin(), middle}}, uses);
    emit(program, {.tail = {middle, tail.end()}}, uses);
  } else {
    for (const Fusion::Member& member : body) program.steps.push_back(member.step);
    program.steps.insert(program.steps.end(), tail.begin(), tail.end());
  }
}

}  // namespace

std::vector<int64_t> row_counts(const Program& program) {
  constexpr int64_t kMostWeights = 128 * 128;  // Beyond that, a layer leaves no room in shared memory.
  std::set<int64_t> counts, too_wide{0, 1};
  for (const Step& step : program.steps) {
    const Gemm* gemm = step.as<Gemm>();
    (gemm != nullptr && gemm->k * gemm->n > kMostWeights ? too_wide : counts).insert(rows_of(step));
  }
  std::vector<int64_t> fitting;
  std::ranges::set_difference(counts, too_wide, std::back_inserter(fitting));
  return fitting;
}

void fuse_kernels(Program& program) {
  // It goes by where variables are written, which the memory plan decides.
  const auto is_placed = [&](const Assignment& assignment) {
    return program.storage_of(assignment.value) == program.storage_of(assignment.old_value);
  };
  if (!program.device.backend().fuses() || !std::ranges::all_of(program.assignments, is_placed)) return;
  for (int i = 0; i < std::ssize(program.steps); ++i) program.steps[i].number = i;
  if (fuse_into_loop(program)) return;
  std::vector<Stager::Stage> stages = Stager(program).stages;
  const std::vector<int> uses = drop_unread(program, stages);
  program.steps.clear();
  for (const Stager::Stage& stage : stages) {
    if (stage.bodies.empty()) emit(program, {.tail = stage.tail}, uses);
    for (const auto& [rows, body] : stage.bodies)
      emit(program, {rows, body, rows == stage.bodies.rbegin()->first ? stage.tail : std::vector<Step>()},
           uses);
    program.steps.insert(program.steps.end(), stage.others.begin(), stage.others.end());
  }
  constexpr int64_t kWidest =
      256;  // Up to here, a product saves more by its epilogue than cuBLAS would gain.
  for (Step& step : program.steps) {
    if (auto* gemm = std::get_if<Gemm>(&step.kernel))
      gemm->is_one_launch = std::max(gemm->n, gemm->transpose_a ? gemm->m : gemm->k) <= kWidest;
  }
}

}  // namespace pullback::compiler
