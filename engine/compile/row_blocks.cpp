#include <algorithm>
#include <map>
#include <utility>

#include <pullback/engine/compile/grouping.h>
#include <pullback/engine/compile/passes.h>
#include <pullback/engine/compile/rows.h>

namespace pullback::compiler {
namespace {

using kernels::Gemm;
using kernels::Layout;
using kernels::Reduce;

/// A multiple of every tile's height, and of a reduction's run.
constexpr int64_t kBlockUnit = 96;
static_assert(kBlockUnit % Reduce::kRun == 0);
constexpr int64_t kMostBlocks = 256;

class SameRows final : public GroupRule {
 public:
  explicit SameRows(const Program& program) : program_(program) {}

  int64_t key(const Step& step, int64_t neighbour) const override {
    if (neighbour != 0 && divide(program_, step, neighbour)) return neighbour;
    const Gemm* gemm = step.as<Gemm>();
    const bool starts = gemm != nullptr && !gemm->transpose_a && gemm->m > kBlockUnit &&
                        gemm->m * std::max(gemm->n, gemm->k) * size_of(gemm->dtype) >= kLargeBytes;
    return starts && divide(program_, step, gemm->m) ? gemm->m : 0;
  }

  bool steps_wait() const override { return true; }

  bool streams(const Step& producer, const Step& step, size_t input, int64_t rows) const override {
    const Division written = divide(program_, producer, rows).value(),
                   read = divide(program_, step, rows).value();
    // A sum over the rows reads its addend only with the last block, by when another such sum is complete.
    const Gemm* gemm = step.as<Gemm>();
    if (gemm != nullptr && gemm->transpose_a && input >= 2) return written.output_pitch == 0;
    return compiler::streams(written, read, step, input);
  }

 private:
  const Program& program_;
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
  /// Threads each take a block's worth, which must be tall enough to pay for their meeting.
  int64_t block_rows(const std::vector<Step>& members, int64_t rows) const {
    int64_t widest = 0;
    for (const Step& member : members) {
      if (const Gemm* gemm = member.as<Gemm>()) widest = std::max(widest, gemm->n);
    }
    if (members.size() < 2 || widest == 0) return rows;
    const int64_t unit = kBlockUnit * program_.threads, fewest = program_.threads > 1 ? 4 : 1;
    return unit * std::max({fewest, widest <= 128 ? 1 : (widest + 63) / 64, rows / (unit * kMostBlocks) + 1});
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
      const Division division = divide(program_, member, rows).value();
      Step step = some_rows(program_, member, begin, end, rows);
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        if (const auto inside = block_value.find(step.inputs[i].value); inside != block_value.end())
          step.inputs[i] = {inside->second, member.inputs[i].offset};
      }
      for (Reference& output : step.outputs) {
        if (escapes_[output.value] || division.output_pitch == 0) continue;
        const int small =
            program_.add_value({program_.values[output.value].dtype, (end - begin) * division.output_pitch});
        block_value[output.value] = small;
        output = {small};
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
  const std::vector<Group> groups = group_steps(program, SameRows(program));
  Splitter splitter(program, escaping_values(program, groups));
  for (const Group& group : groups) splitter.add(group);
  program.steps = splitter.finish();
}

}  // namespace pullback::compiler
