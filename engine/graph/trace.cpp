#include <pullback/engine/graph/trace.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

thread_local Trace* current_trace = nullptr;

}  // namespace

Trace::Trace() { current_trace = this; }
Trace::~Trace() { current_trace = nullptr; }
Trace* Trace::current() { return current_trace; }

Tensor Trace::argument(const Tensor& example) {
  const Attributes named{.label = text("argument ", tape_.arguments.size())};
  const DType dtype = example.dtype();
  return tape_.arguments.emplace_back(record({Op::leaf,
                                              example.shape(),
                                              dtype,
                                              {},
                                              named,
                                              example.device(),
                                              is_float(dtype),
                                              example.node().severed}));
}

Tensor Trace::record(Node node) { return tape_.nodes.emplace_back(wrap(std::move(node))); }

Tape::Binding& Trace::bind(const Variable& variable) {
  const auto [entry, is_new] = binding_of_.emplace(variable.state_.get(), tape_.bindings.size());
  if (is_new) {
    const Tensor initial = record(variable.leaf());
    tape_.bindings.push_back({variable, initial, initial});
    tape_.used.emplace_back(variable.state_);
  }
  return tape_.bindings[entry->second];
}

Tensor Trace::read(const Variable& variable) { return bind(variable).latest; }

void Trace::assign(const Variable& variable, const Tensor& value) {
  note_captures({value});
  Tape::Binding& binding = bind(variable);
  Node leaf = variable.leaf();
  leaf.inputs = {value};
  binding.latest = record(std::move(leaf));
}

void Trace::note_captures(const std::vector<Tensor>& tensors) {
  std::vector<const Tensor*> pending;
  for (const Tensor& tensor : tensors) {
    if (tensor.node().buffer == nullptr) continue;
    note_use(tensor);
    pending.push_back(&tensor);
  }
  while (!pending.empty()) {
    const Tensor& next = *pending.back();
    pending.pop_back();
    const Node& node = next.node();
    const bool is_suspect = node.buffer != nullptr && (node.tracked || node.attributes.variable != nullptr);
    if (!is_suspect || !vetted_.insert(next.handle()).second) continue;
    if (node.attributes.variable != nullptr) {
      fail("compile: the function uses a value of '", node.attributes.label,
           "' that was read before it was traced, ",
           "and would never see it change. Capture the Variable itself, or freeze it on purpose with "
           "stop_gradient() outside the function");
    }
    for (const Tensor& input : node.inputs) pending.push_back(&input);
  }
}

}  // namespace pullback
