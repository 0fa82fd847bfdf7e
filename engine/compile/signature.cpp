#include <pullback/engine/compile/signature.h>
#include <pullback/engine/graph/trace.h>
#include <pullback/engine/graph/watcher.h>
#include <pullback/engine/ops.h>

namespace pullback::detail {

void Signature::tensor(const Tensor& value) {
  const Node& node = *value.handle();
  tensors.push_back(&value);
  any_tracked = any_tracked || node.tracked;
  key.push_back(reinterpret_cast<intptr_t>(&node.device.backend()));
  key.push_back(static_cast<int>(node.severed) << 16 | static_cast<int>(node.dtype) << 8 | node.shape.rank());
  for (const int64_t extent : node.shape) key.push_back(extent);
}

bool Signature::must_run_inline() const {
  return Trace::current() != nullptr || Watcher::current() != nullptr || (any_tracked && !NoGrad::active());
}

Tensor inline_argument(const Tensor& value) {
  if (!is_float(value.dtype())) return value;
  if (value.tracked()) return reshape(value, value.shape());
  Tensor leaf = value.requires_grad();
  const_cast<Node&>(leaf.node()).severed = value.node().severed;
  return leaf;
}

Tensor EagerCall::operator()(const Tensor& value) {
  return arguments_.emplace_back(inline_argument(value.tracked() ? stop_gradient(value) : value));
}

Tensor EagerCall::without_history(const Tensor& result) const {
  std::unordered_set<const Node*> seen;
  for (const Tensor& argument : arguments_) seen.insert(&argument.node());
  bool is_severed = result.node().severed;
  for (std::vector pending{&result.node()}; !is_severed && !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (!node.tracked || !seen.insert(&node).second) continue;
    is_severed = node.op == Op::leaf;
    for (const Tensor& input : node.inputs) pending.push_back(&input.node());
  }
  const auto constant = std::make_shared<Node>();
  constant->shape = result.shape();
  constant->dtype = result.dtype();
  constant->device = result.device();
  constant->severed = is_severed && !wants_constants_;
  constant->buffer = result.node().buffer;
  return Tensor(constant);
}

}  // namespace pullback::detail
