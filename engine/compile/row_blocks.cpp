#include <algorithm>
#include <map>
#include <utility>

#include <pullback/engine/compile/grouping.h>
#include <pullback/engine/compile/passes.h>

namespace pullback::compiler {
namespace {

using kernels::Axis;
using kernels::Gemm;
using kernels::Layout;
using kernels::Map;
using kernels::Reduce;
using kernels::Term;

/// A multiple of every tile's height, and of a reduction's run.
constexpr int64_t kBlockUnit = 96;
static_assert(kBlockUnit % Reduce::kRun == 0);
constexpr int64_t kMostBlocks = 256;

/// How a step divides by rows. A pitch is the number of elements from one row to the next, and is 0 for an
/// operand that every block uses whole: a weight, or a sum over the rows that each block continues.
struct Division {
  std::vector<int64_t> input_pitch;
  int64_t output_pitch = 0;
  std::vector<bool> stays_in_row{};  ///< For a map's inputs: whether a row's loads stay within its pitch
};

std::optional<Division> divide(const Gemm& gemm, const Step& step, int64_t rows) {
  if (gemm.batch != 1 || gemm.m * gemm.n * gemm.k == 0) return std::nullopt;
  Division division{std::vector<int64_t>(step.inputs.size())};
  if (gemm.transpose_a) {
    if (gemm.k != rows || gemm.transpose_b) return std::nullopt;
    division.input_pitch[0] = gemm.m;
    division.input_pitch[1] = gemm.n;
    return division;
  }
  if (gemm.m != rows) return std::nullopt;
  division.input_pitch[0] = gemm.k;
  if (gemm.addend == Gemm::Addend::matrix) division.input_pitch[2] = gemm.n;
  if (gemm.reads_saved()) division.input_pitch.back() = gemm.n;
  division.output_pitch = gemm.n;
  return division;
}

std::optional<Division> divide(const Reduce& reduce, const Step&, int64_t rows) {
  const auto [outer, length, inner] = reduce.view;
  if (outer * length * inner == 0) return std::nullopt;
  if (outer % rows == 0) return Division{{outer / rows * length * inner}, outer / rows * inner};
  if (outer == 1 && length == rows && inner > 1) return Division{{inner}};
  return std::nullopt;
}

std::optional<Division> divide(const Map& map, const Step& step, int64_t rows) {
  if (map.count == 0 || map.count % rows != 0) return std::nullopt;
  Division division{std::vector<int64_t>(map.inputs, -1), map.count / rows,
                    std::vector<bool>(map.inputs, true)};
  for (const Term& term : map.terms) {
    if (term.kind != Term::Kind::load) continue;
    const std::vector<Axis>& axes = term.layout.axes();
    if (axes[0].extent % rows != 0) return std::nullopt;
    const int64_t pitch = axes[0].extent / rows * axes[0].stride;
    const int64_t earlier = std::exchange(division.input_pitch[term.input], pitch);
    if (earlier >= 0 && earlier != pitch) return std::nullopt;
    int64_t reach = step.inputs[term.input].offset + pitch - axes[0].stride;
    for (size_t axis = 1; axis < axes.size(); ++axis) reach += (axes[axis].extent - 1) * axes[axis].stride;
    if (reach >= pitch) division.stays_in_row[term.input] = false;
  }
  return division;
}

std::optional<Division> divide(const Step& step, int64_t rows) {
  if (const auto* gemm = step.as<Gemm>()) return divide(*gemm, step, rows);
  if (const auto* reduce = step.as<Reduce>()) return divide(*reduce, step, rows);
  if (const auto* map = step.as<Map>()) return divide(*map, step, rows);
  return std::nullopt;
}

/// The kernel for rows [begin, end) of `rows`.
kernels::Kernel narrowed(kernels::Kernel kernel, int64_t begin, int64_t end, int64_t rows) {
  const auto scaled = [=](int64_t extent) { return extent / rows * (end - begin); };
  if (auto* gemm = std::get_if<Gemm>(&kernel)) {
    (gemm->transpose_a ? gemm->k : gemm->m) = end - begin;
    gemm->resume = gemm->transpose_a && begin > 0;
    if (gemm->transpose_a && end < rows) gemm->addend = Gemm::Addend::none, gemm->finish = Gemm::Finish::none;
  } else if (auto* reduce = std::get_if<Reduce>(&kernel)) {
    const bool over_rows = reduce->view.outer == 1;
    int64_t& extent = over_rows ? reduce->view.length : reduce->view.outer;
    extent = scaled(extent);
    reduce->resume = over_rows && begin > 0;
  } else {
    Map& map = std::get<Map>(kernel);
    map.count = scaled(map.count);
    for (Term& term : map.terms) {
      if (term.kind != Term::Kind::load) continue;
      std::vector<Axis> axes = term.layout.axes();
      axes[0].extent = scaled(axes[0].extent);
      term.layout = Layout(axes);
    }
  }
  return kernel;
}

class SameRows final : public GroupRule {
 public:
  int64_t key(const Step& step, int64_t neighbour) const override {
    if (neighbour != 0 && divide(step, neighbour)) return neighbour;
    const Gemm* gemm = step.as<Gemm>();
    const bool starts = gemm != nullptr && !gemm->transpose_a && gemm->m > kBlockUnit &&
                        gemm->m * std::max(gemm->n, gemm->k) * size_of(gemm->dtype) >= kLargeBytes;
    return starts && divide(step, gemm->m) ? gemm->m : 0;
  }

  bool steps_wait() const override { return true; }

  bool streams(const Step& producer, const Step& step, size_t input, int64_t rows) const override {
    const Division written = divide(producer, rows).value(), read = divide(step, rows).value();
    const bool in_row = read.stays_in_row.empty() ? step.inputs[input].offset == 0 : read.stays_in_row[input];
    // A sum over the rows reads its addend only with the last block, by when another such sum is complete.
    const Gemm* gemm = step.as<Gemm>();
    if (gemm != nullptr && gemm->transpose_a && input >= 2) return written.output_pitch == 0;
    return in_row && written.output_pitch > 0 && written.output_pitch == read.input_pitch[input];
  }
};

class Splitter {
 public:
  Splitter(Program& program, std::vector<bool> escapes) : program_(program), escapes_(std::move(escapes)) {}

  void add(const Group& group) {
    std::vector<Step> members;
    for (const int step : group.steps) members.push_back(program_.steps[step]);
    const int64_t rows = group.key, block = block_rows(members, rows);
    if (block >= rows) {
      std::ranges::move(members, std::back_inserter(steps_));
      return;
    }
    for (Step& member : members) transpose_weights_once(member);
    for (int64_t begin = 0; begin < rows; begin += block)
      add_block(members, begin, std::min(begin + block, rows), rows);
  }

  std::vector<Step> finish() { return std::move(steps_); }

 private:
  /// Layers whose weights outgrow L1 by far need taller blocks, to pay for copying those once a block.
  static int64_t block_rows(const std::vector<Step>& members, int64_t rows) {
    int64_t widest = 0;
    for (const Step& member : members) {
      if (const Gemm* gemm = member.as<Gemm>()) widest = std::max(widest, gemm->n);
    }
    if (members.size() < 2 || widest == 0) return rows;
    return kBlockUnit *
           std::max(widest <= 128 ? 1 : (widest + 63) / 64, rows / (kBlockUnit * kMostBlocks) + 1);
  }

  void transpose_weights_once(Step& step) {
    auto* gemm = std::get_if<Gemm>(&step.kernel);
    if (gemm == nullptr || !gemm->transpose_b || gemm->n < Gemm::kNarrow || gemm->k == 1) return;
    const int64_t count = gemm->k * gemm->n;
    const Reference turned{program_.add_value({gemm->dtype, count})};
    steps_.push_back({kernels::copy_kernel(gemm->dtype, count, Layout({{gemm->k, 1}, {gemm->n, gemm->k}})),
                      {step.inputs[1]},
                      {turned}});
    step.inputs[1] = turned;
    gemm->transpose_b = false;
  }

  void add_block(const std::vector<Step>& members, int64_t begin, int64_t end, int64_t rows) {
    std::map<int, int> block_value;  // What never leaves the group needs only one block's room.
    for (const Step& member : members) {
      const Division division = divide(member, rows).value();
      Step step{narrowed(member.kernel, begin, end, rows), member.inputs, member.outputs};
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        Reference& input = step.inputs[i];
        if (const auto inside = block_value.find(input.value); inside != block_value.end()) {
          input.value = inside->second;
        } else {
          input.offset += begin * division.input_pitch[i];
        }
      }
      if (const Gemm* gemm = step.as<Gemm>()) step.inputs.resize(gemm->inputs());
      for (Reference& output : step.outputs) {
        if (escapes_[output.value] || division.output_pitch == 0) {
          output.offset = begin * division.output_pitch;
        } else {
          const int small = program_.add_value(
              {program_.values[output.value].dtype, (end - begin) * division.output_pitch});
          block_value[std::exchange(output.value, small)] = small;
        }
      }
      steps_.push_back(std::move(step));
    }
  }

  Program& program_;
  std::vector<bool> escapes_;
  std::vector<Step> steps_;
};

}  // namespace

void split_into_row_blocks(Program& program) {
  if (!program.device.is_host()) return;
  const std::vector<Group> groups = group_steps(program, SameRows());
  Splitter splitter(program, escaping_values(program, groups));
  for (const Group& group : groups) splitter.add(group);
  program.steps = splitter.finish();
}

}  // namespace pullback::compiler
