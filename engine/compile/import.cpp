#include <pullback/engine/compile/program.h>
#include <pullback/engine/graph/lower.h>
#include <pullback/kernels/error.h>

namespace pullback::compiler {
namespace {

class Importer {
 public:
  Program run(const Tape& tape, const std::vector<Tensor>& results) {
    for (int64_t i = 0; i < std::ssize(tape.arguments); ++i)
      define(tape.arguments[i].node(), Home::argument, i);
    for (int64_t i = 0; i < std::ssize(tape.bindings); ++i) {
      const Tape::Binding& binding = tape.bindings[i];
      define(binding.initial.node(), Home::variable, i);
      program_.variable_names.push_back(binding.variable.name().empty() ? text("variable", i)
                                                                        : binding.variable.name());
    }
    for (const Tensor& traced : tape.nodes) {
      if (!value_of_.contains(&traced.node())) add(traced.node());
    }
    for (const Tensor& result : results) program_.results.push_back(value(result.node()));
    const std::vector<int> producers = program_.producers();
    for (int i = 0; i < std::ssize(tape.bindings); ++i) {
      const int before = value(tape.bindings[i].initial.node()),
                after = value(tape.bindings[i].latest.node());
      if (after == before) continue;
      // Only maps and puts write variables. A copy that is made now can still be fused with other maps.
      const Step* writer = producers[after] < 0 ? nullptr : &program_.steps[producers[after]];
      const bool needs_copy = writer != nullptr && writer->as<kernels::Map>() == nullptr && !writer->is_put();
      program_.assignments.push_back({i, before, needs_copy ? program_.add_copy(after) : after});
    }
    return std::move(program_);
  }

 private:
  int define(const Node& node, Home home = Home::undecided, int64_t place = 0) {
    if (program_.values.empty()) program_.device = node.device;
    if (node.device != program_.device) {
      fail("compile: a function runs on one device, but this one uses ", program_.device, " and ",
           node.device);
    }
    return value_of_[&node] = program_.add_value({node.dtype, node.shape.count(), home, place});
  }

  /// Anything that is not on the tape was computed already, and is a constant.
  int value(const Node& node) {
    if (const auto found = value_of_.find(&node); found != value_of_.end()) return found->second;
    node.data();
    program_.constants.push_back(
        wrap({.shape = node.shape, .dtype = node.dtype, .device = node.device, .buffer = node.buffer}));
    return define(node, Home::constant, std::ssize(program_.constants) - 1);
  }

  void add(const Node& node) {
    if (is_view(node.op)) {
      const int source = value(node.inputs[0].node());
      value_of_[&node] = source;
      return;
    }
    Lowered lowered = lower(node);
    Step step{std::move(lowered.kernel), {}, {}, &node};
    for (const auto& [input, offset] : lowered.inputs) step.inputs.push_back({value(*input), offset});
    if (!step.is_check()) step.outputs.push_back({define(node)});
    program_.steps.push_back(std::move(step));
  }

  Program program_;
  std::unordered_map<const Node*, int> value_of_;
};

}  // namespace

Program import(const Tape& tape, const std::vector<Tensor>& results) { return Importer().run(tape, results); }

}  // namespace pullback::compiler
