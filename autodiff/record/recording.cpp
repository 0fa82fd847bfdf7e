#include <algorithm>

#include <pullback/autodiff/record/recording.h>
#include <pullback/engine/graph/diagnose.h>
#include <pullback/engine/ops.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

bool is_draw(const Node& node) { return node.op == Op::uniform || node.op == Op::permutation; }

bool is_deliberate(Cut cut) {
  return cut == Cut::stop_gradient || cut == Cut::no_grad || cut == Cut::detached_gradient;
}

}  // namespace

void Recording::enter_rule(const Node& node) {
  // A user's rule may itself call grad, and then it is the outer call that counts.
  if (rule_of_ == nullptr) rule_is_detached_ = NoGrad::active();
  outer_rules_.push_back(std::exchange(rule_of_, &node));
}

void Recording::leave_rule() {
  rule_of_ = outer_rules_.back();
  outer_rules_.pop_back();
}

const Recording::Step* Recording::find(const Node& node) const {
  const auto found = position_.find(&node);
  return found == position_.end() ? nullptr : &steps_[found->second];
}

Cut Recording::cut_by(const Node& node) const {
  if (std::ranges::none_of(node.inputs, &Tensor::tracked)) return Cut::none;
  if (node.op != Op::leaf && node.tracked) return Cut::none;
  if (!is_float(node.dtype)) return Cut::discrete;
  if (rule_of_ != nullptr) return rule_is_detached_ ? Cut::detached_gradient : Cut::inside_rule;
  if (node.op == Op::leaf) return Cut::new_leaf;
  return node.op == Op::stop_gradient ? Cut::stop_gradient : Cut::no_grad;
}

Tensor Recording::substitute(const Node& node) {
  if (!is_draw(node) && (node.op == Op::leaf || !is_deliberate(cut_by(node)))) return {};
  std::span<const Tensor>& held = is_draw(node) ? held_draws_ : held_constants_;
  // The function may have taken another branch on the host.
  if (held.empty() || held[0].node().op != node.op || held[0].shape() != node.shape) return {};
  const Tensor value = held[0];
  held = held.subspan(1);
  note(value);
  return value.dtype() == node.dtype ? value : cast(value, node.dtype);
}

void Recording::note(const Tensor& result) {
  const Node& node = result.node();
  const Step* differentiated = rule_of_ == nullptr ? nullptr : find(*rule_of_);
  const int derivatives =
      rule_of_ == nullptr ? 0 : 1 + (differentiated == nullptr ? 0 : differentiated->derivatives);
  position_[&node] = steps_.size();
  steps_.push_back({result, cut_by(node), rule_of_, derivatives});
  if (is_draw(node)) draws_.push_back(result);
  if (node.op != Op::leaf && is_deliberate(steps_.back().cut)) constants_.push_back(result);
}

const Node* Recording::forward_node(const Node& node) const {
  const Node* forward = &node;
  for (const Step* step = find(node); step != nullptr && step->rule_of != nullptr; step = find(*forward))
    forward = step->rule_of;
  return forward;
}

std::string Recording::non_finite_op(const Tensor& x) const {
  const Tensor source = non_finite_source(x);
  return source.defined() ? forward_node(source.node())->name() : "";
}

std::string Recording::non_finite_story(const Tensor& x) const {
  const Tensor source = non_finite_source(x);
  if (!source.defined()) return {};
  const Node* forward = forward_node(source.node());
  return (forward == &source.node() ? "" : text("It comes from the derivative of ", forward->name(), ". ")) +
         non_finite_origin(x);
}

}  // namespace pullback
