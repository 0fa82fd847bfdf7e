// A program whose rows never meet, such as a step of a rollout, can be repeated within one kernel.
#include <algorithm>
#include <set>

#include <pullback/engine/compile/fused_step.h>
#include <pullback/engine/compile/passes.h>

namespace pullback::compiler {
namespace {

class LoopFinder {
 public:
  LoopFinder(const Program& program, int64_t rows)
      : program_(program), fusion_{rows}, writer_(program.producers()) {
    for (const Step& step : program.steps)
      fusion_.body.push_back({step, divide_among_blocks(program, step, rows)});
    // What a turn assigns is what the next one reads.
    for (const Assignment& assignment : program.assignments)
      writer_[assignment.old_value] = writer_[assignment.value];
  }

  std::optional<Fusion> find() {
    while (make_one_whole()) {
    }
    const bool fits =
        std::ranges::all_of(fusion_.body, [&](const Fusion::Member& member) { return is_own(member); });
    return fits && assigns_plainly() ? std::optional(fusion_) : std::nullopt;
  }

 private:
  /// Whether this input can be had from what the same block wrote.
  bool reaches(const Fusion::Member& member, size_t input) const {
    const int writer = writer_[member.step.inputs[input].value];
    if (writer < 0) return true;
    const auto& [producer, written] = fusion_.body[writer];
    if (producer.is_put())
      return member.step.is_put() && input == 0 && member.division && written &&
             member.division->output_pitch == written->output_pitch;
    return !written || (member.division && streams(*written, *member.division, member.step, input));
  }

  /// A small step's size may divide by the rows by chance. If its reader needs all of it, each block computes
  /// that.
  bool make_one_whole() {
    for (const Fusion::Member& member : fusion_.body) {
      for (size_t input = 0; input < member.step.inputs.size(); ++input) {
        if (reaches(member, input)) continue;
        auto& division = fusion_.body[writer_[member.step.inputs[input].value]].division;
        if (!division) return false;
        division.reset();
        return true;
      }
    }
    return false;
  }

  bool is_own(const Fusion::Member& member) const {
    const auto& [step, division] = member;
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      if (!reaches(member, input)) return false;
    }
    return division ? division->output_pitch > 0 || step.is_check()
                    : !step.is_put() && suits_one_block(program_, step);
  }

  /// Each variable has either puts alone, or one other writer.
  bool assigns_plainly() const {
    std::set<int64_t> written, put_into;
    for (const Step& step : program_.steps) {
      for (const Reference& output : step.outputs) {
        const int64_t storage = program_.storage_of(output.value);
        if (step.is_put() ? written.contains(storage)
                          : put_into.contains(storage) || written.contains(storage))
          return false;
        (step.is_put() ? put_into : written).insert(storage);
      }
    }
    return true;
  }

  const Program& program_;
  Fusion fusion_;
  std::vector<int> writer_;
};

}  // namespace

bool fuse_into_loop(Program& program) {
  const auto is_argument = [](const Value& value) { return value.home == Home::argument; };
  // A kernel has the code of one environment.
  if (std::ranges::count_if(program.steps,
                            [](const Step& step) { return step.as<kernels::External>() != nullptr; }) > 1)
    return false;
  if (!program.repeats || !program.results.empty() || std::ranges::any_of(program.values, is_argument))
    return false;
  for (const int64_t rows : row_counts(program)) {
    const std::optional<Fusion> fusion = LoopFinder(program, rows).find();
    if (!fusion) continue;
    std::vector<Step> steps = repeating_steps(program, *fusion);
    if (!program.device.backend().can_run(steps[0].kernel)) continue;
    program.steps = std::move(steps);
    return true;
  }
  return false;
}

}  // namespace pullback::compiler
