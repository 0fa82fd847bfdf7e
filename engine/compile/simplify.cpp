#include <algorithm>
#include <map>
#include <numeric>

#include <pullback/engine/compile/passes.h>

namespace pullback::compiler {

void remove_dead_code(Program& program) {
  std::vector<int> uses = program.use_counts();
  std::vector<Step> kept;
  for (size_t i = program.steps.size(); i-- > 0;) {
    Step& step = program.steps[i];
    if (step.is_check() ||
        std::ranges::any_of(step.outputs, [&](const Reference& out) { return uses[out.value] > 0; })) {
      kept.push_back(std::move(step));
    } else {
      for (const Reference& input : step.inputs) --uses[input.value];
    }
  }
  std::ranges::reverse(kept);
  program.steps = std::move(kept);
}

void share_common_subexpressions(Program& program) {
  std::vector<int> replacement(program.values.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  std::vector<Step> kept;
  std::map<std::vector<Reference>, std::vector<size_t>> readers;
  for (Step& step : program.steps) {
    for (Reference& input : step.inputs) input.value = replacement[input.value];
    std::vector<size_t>& rivals = readers[step.inputs];
    const auto twin =
        std::ranges::find_if(rivals, [&](size_t rival) { return kept[rival].kernel == step.kernel; });
    if (twin == rivals.end()) {
      rivals.push_back(kept.size());
      kept.push_back(std::move(step));
    } else if (!step.is_check()) {
      replacement[step.outputs[0].value] = kept[*twin].outputs[0].value;
    }
  }
  program.steps = std::move(kept);
  for (int& result : program.results) result = replacement[result];
  for (Assignment& assignment : program.assignments) assignment.value = replacement[assignment.value];
}

}  // namespace pullback::compiler
