#include <ostream>

#include <pullback/engine/compile/program.h>

namespace pullback::compiler {

bool Step::is_put() const {
  const auto* indexed = as<kernels::Indexed>();
  return indexed != nullptr && indexed->kind == kernels::Indexed::Kind::put;
}

int Program::add_value(const Value& value) {
  values.push_back(value);
  return static_cast<int>(values.size()) - 1;
}

int Program::add_copy(int from, Home home, int64_t place) {
  const Value copy{values[from].dtype, values[from].count, home, place};
  const int to = add_value(copy);
  steps.push_back(
      {kernels::copy_kernel(copy.dtype, copy.count, kernels::Layout::dense(copy.count)), {{from}}, {{to}}});
  return to;
}

std::vector<int> Program::use_counts() const {
  std::vector<int> counts(values.size());
  for (const Step& step : steps) {
    for (const Reference& input : step.inputs) ++counts[input.value];
  }
  for (const int result : results) ++counts[result];
  for (const Assignment& assignment : assignments) ++counts[assignment.value];
  return counts;
}

std::vector<int> Program::producers() const {
  std::vector<int> producer(values.size(), -1);
  for (int step = 0; step < std::ssize(steps); ++step) {
    for (const Reference& output : steps[step].outputs) producer[output.value] = step;
  }
  return producer;
}

std::ostream& operator<<(std::ostream& out, const Program& program) {
  const auto print = [&](const Reference& reference) {
    const Value& value = program.values[reference.value];
    out << " %" << reference.value;
    switch (value.home) {
      case Home::undecided: break;
      case Home::argument: out << ":argument" << value.place; break;
      case Home::variable: out << ':' << program.variable_names[value.place]; break;
      case Home::constant: out << ":constant"; break;
      case Home::result: out << ":result" << value.place; break;
      case Home::arena: out << '@' << value.place; break;
    }
    if (reference.offset != 0) out << '+' << reference.offset;
  };
  for (const Step& step : program.steps) {
    for (const Reference& output : step.outputs) print(output);
    out << (step.outputs.empty() ? " " : " = ") << step.kernel << " <-";
    for (const Reference& input : step.inputs) print(input);
    if (step.part.count > 1) out << " (part " << step.part.index + 1 << " of " << step.part.count << ')';
    out << '\n';
    for (const Step& member : step.fused) out << "     " << member.kernel << '\n';
  }
  for (const Assignment& assignment : program.assignments) {
    out << " assign " << program.variable_names[assignment.variable] << " <-";
    print({assignment.value});
    out << '\n';
  }
  out << " return";
  for (const int result : program.results) print({result});
  return out << '\n';
}

}  // namespace pullback::compiler
