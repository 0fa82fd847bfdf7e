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
      : program_(program), producers_(program.producers()), uses_(program.use_counts()) {}

  void add(Step step) {
    if (const Map* map = step.as<Map>()) {
      for (const Term& term : map->terms) {
        if (term.kind != Term::Kind::load || !term.layout.is_dense()) continue;
        Reference& input = step.inputs[term.input];
        if (is_large_and_shared(input, map->count)) input.value = repeat(recipe(input.value), input.value);
      }
    }
    steps_.push_back(std::move(step));
  }

  std::vector<Step> finish() { return std::move(steps_); }

 private:
  bool is_large_and_shared(const Reference& input, int64_t count) const {
    if (input.value >= std::ssize(uses_)) return false;
    const Value& value = program_.values[input.value];
    return uses_[input.value] > 1 && value.count == count && value.bytes() >= kLargeBytes;
  }

  /// The cheap steps that lead to the value from one that is stored anyway, the last first. Empty if none do.
  std::vector<const Step*> recipe(int value) const {
    std::vector<const Step*> steps;
    while (steps.size() < kMostOps && producers_[value] >= 0 && is_cheap(program_.steps[producers_[value]])) {
      const Step& step = *steps.emplace_back(&program_.steps[producers_[value]]);
      value = step.inputs[0].value;
      if (uses_[value] > std::ssize(step.inputs)) return steps;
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
  std::vector<int> producers_, uses_;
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
