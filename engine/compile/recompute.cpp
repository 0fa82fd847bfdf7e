#include <algorithm>

#include <pullback/engine/compile/passes.h>

namespace pullback::compiler {
namespace {

using kernels::ElementOp;
using kernels::Map;
using kernels::Term;

constexpr size_t kMostOps = 2;

/// Whether the step is one quick op on numbers and a single array, element for element.
bool is_cheap(const Step& step) {
  const Map* map = step.as<Map>();
  if (map == nullptr || step.inputs.empty()) return false;
  const auto is_plain = [](const Term& term) {
    if (term.kind == Term::Kind::load) return term.layout.is_dense();
    return term.kind == Term::Kind::literal ||
           (term.kind == Term::Kind::formula &&
            (term.op == ElementOp::add || term.op == ElementOp::subtract || term.op == ElementOp::multiply));
  };
  return std::ranges::all_of(map->terms, is_plain) &&
         std::ranges::count(step.inputs, step.inputs[0]) == std::ssize(step.inputs);
}

class Recomputer {
 public:
  explicit Recomputer(Program& program)
      : program_(program), producers_(program.producers()), uses_(program.use_counts()), other_uses_(uses_) {
    for (const Step& step : program.steps) {
      for (size_t i = 0; i < step.inputs.size(); ++i)
        other_uses_[step.inputs[i].value] -= maps_whole(step, i) ? 1 : 0;
    }
  }

  void add(Step step) {
    for (Reference& input : step.inputs) {
      const int value = input.value;
      // Any use but a map's would have it stored all the same.
      if (uses_[value] > 1 && other_uses_[value] == 0 && program_.values[value].bytes() >= kLargeBytes)
        input.value = repeat(recipe(value), value);
    }
    steps_.push_back(std::move(step));
  }

  std::vector<Step> finish() { return std::move(steps_); }

 private:
  /// Whether the step is a map that reads the whole input, element for element.
  bool maps_whole(const Step& step, size_t input) const {
    const Map* map = step.as<Map>();
    return map != nullptr && map->count == program_.values[step.inputs[input].value].count &&
           std::ranges::all_of(map->terms, [&](const Term& term) {
             return term.input != static_cast<int>(input) || term.layout.is_dense();
           });
  }

  /// The cheap steps that lead to the value from one that has other uses, the last first. Empty if none do.
  /// It never starts at a variable, whose later reading could keep it from being overwritten in place.
  std::vector<const Step*> recipe(int value) const {
    std::vector<const Step*> steps;
    while (producers_[value] >= 0) {
      if (!steps.empty() && uses_[value] > std::ssize(steps.back()->inputs)) return steps;
      const Step& step = program_.steps[producers_[value]];
      if (steps.size() == kMostOps || !is_cheap(step) || !maps_whole(step, 0)) break;
      steps.push_back(&step);
      value = step.inputs[0].value;
    }
    return {};
  }

  /// Appends copies of the steps, and returns what then stands for `value`.
  int repeat(const std::vector<const Step*>& recipe, int value) {
    for (size_t i = recipe.size(); i-- > 0;) {
      Step& copy = steps_.emplace_back(*recipe[i]);
      if (i + 1 < recipe.size()) {
        for (Reference& input : copy.inputs) input.value = value;
      }
      const Value original = program_.values[copy.outputs[0].value];
      copy.outputs[0].value = value = program_.add_value({original.dtype, original.count});
    }
    return value;
  }

  Program& program_;
  std::vector<int> producers_, uses_, other_uses_;
  std::vector<Step> steps_;
};

}  // namespace

void recompute_cheap_values(Program& program) {
  Recomputer recomputer(program);
  for (const Step& step : program.steps) recomputer.add(step);
  program.steps = recomputer.finish();
  remove_dead_code(program);
}

}  // namespace pullback::compiler
