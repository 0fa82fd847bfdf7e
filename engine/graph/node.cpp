#include <algorithm>

#include <pullback/engine/graph/diagnose.h>
#include <pullback/engine/graph/lower.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/graph/trace.h>
#include <pullback/engine/graph/watcher.h>
#include <pullback/engine/ops/rules.h>
#include <pullback/engine/support/interrupt.h>

namespace pullback {

Inputs::~Inputs() {
  while (!empty()) {
    const Tensor last = std::move(back());
    pop_back();
    if (!is_sole_owner(last.handle())) continue;
    // Nobody else can see this node, so its inputs can join the work list.
    auto& theirs = const_cast<Inputs&>(last.handle()->inputs);
    std::ranges::move(theirs, std::back_inserter(*this));
    theirs.clear();
  }
}

char* Node::data() const {
  if (buffer != nullptr) [[likely]]
    return buffer->data();
  if (Trace::current() != nullptr) {
    fail("a traced ", dtype, shape, " has no value to read: it is the result of ", name(),
         " in a function that runs once, on placeholders. ",
         "Return the tensor and read it outside, or choose with where()");
  }
  fail("a traced ", dtype, shape,
       " was kept after its trace ended, and has no value: return it from the compiled ",
       "function, or assign it to a Variable");
}

Tensor wrap(Node node) {
  static std::atomic<uint64_t> births = 0;
  if (node.tracked) node.birth = births.fetch_add(1, std::memory_order_relaxed);
  return Tensor(std::make_shared<Node>(std::move(node)));
}

Node evaluate(Node node) {
  if (is_view(node.op)) {
    node.inputs[0].node().data();
    node.buffer = node.inputs[0].node().buffer;
    return node;
  }
  if (node.op == Op::transfer) {
    std::vector<char> staged(node.bytes());
    node.inputs[0].copy_to(staged.data(), node.dtype);
    node.buffer = Tensor(staged.data(), node.shape, node.dtype, node.device).node().buffer;
    return node;
  }
  const Lowered lowered = lower(node);
  std::vector<void*> arguments;
  arguments.reserve(lowered.inputs.size() + 1);
  for (const auto& [input, offset] : lowered.inputs)
    arguments.push_back(input->data() + offset * size_of(input->dtype));
  node.buffer = std::make_shared<Buffer>(node.device, node.bytes());
  arguments.push_back(node.buffer->data());
  if (!node.device.backend().launch(lowered.kernel, arguments)) report_failure(node);
  return node;
}

Tensor apply(Node node) {
  poll_interrupter();
  bool traced = false, tracked = false, severed = false;
  for (const Tensor& input : node.inputs) {
    const Node& source = input.node();
    rules::require_same_device(name_of(node.op), node.inputs[0], input);
    if (node.op != Op::transfer) node.device = source.device;
    traced = traced || source.buffer == nullptr;
    tracked = tracked || source.tracked;
    severed = severed || source.severed;
  }
  const bool passes_history = node.op != Op::leaf && node.op != Op::stop_gradient;
  if (passes_history && is_float(node.dtype) && !NoGrad::active()) {
    node.tracked = tracked;
    node.severed = severed;
    node.is_derivative = Watcher::Rule::is_active();
  }

  Watcher* const watcher = Watcher::current();
  if (watcher != nullptr) [[unlikely]] {
    if (Tensor held = watcher->substitute(node); held.defined()) return held;
  }
  Trace* const trace = Trace::current();
  if (trace != nullptr) trace->note_captures(node.inputs);
  // Ops on constants run at once, except that a plan reads a broadcast more cheaply than it stores one.
  if (trace != nullptr && (traced || node.op == Op::broadcast_to)) return trace->record(std::move(node));
  node = evaluate(std::move(node));
  if (watcher == nullptr && (!node.tracked || !passes_history)) node.inputs.clear();
  Tensor result = wrap(std::move(node));
  if (watcher != nullptr) watcher->note(result);
  return result;
}

}  // namespace pullback
