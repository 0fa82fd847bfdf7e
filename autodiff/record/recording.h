#pragma once

#include <unordered_map>

#include <pullback/engine/graph/watcher.h>

namespace pullback {

/// How an op's result came to be without the history that one of its inputs has.
enum class Cut : std::uint8_t {
  none,
  stop_gradient,
  no_grad,            ///< Any op in a NoGrad scope
  detached_gradient,  ///< A rule, in a `grad` whose result is a constant
  inside_rule,        ///< A rule made a constant of its own accord
  new_leaf,           ///< requires_grad()
  discrete,           ///< The result is an integer or a bool
};

/// Every op that a function applied, in order, with what `gradcheck` and `explain` need to know of each.
class Recording final : public Watcher {
 public:
  struct Step {
    Tensor result;
    Cut cut = Cut::none;
    const Node* rule_of = nullptr;  ///< The node whose derivative this step is part of
    int derivatives = 0;            ///< How many backward passes deep that is
  };

  /// Makes the function draw the random numbers that it drew for `earlier`, which must outlive this.
  void hold_draws(const Recording& earlier) { held_draws_ = earlier.draws_; }
  /// The same for the values that it declared constant.
  void hold_constants(const Recording& earlier) { held_constants_ = earlier.constants_; }

  const std::vector<Step>& steps() const { return steps_; }
  /// Null for a tensor that came from elsewhere.
  const Step* find(const Node& node) const;
  /// Says where the NaN or infinity in `x` arose, and in which op's derivative. Empty if `x` is finite.
  std::string non_finite_story(const Tensor& x) const;
  /// The name of that op.
  std::string non_finite_op(const Tensor& x) const;

  Tensor substitute(const Node& node) override;
  void note(const Tensor& result) override;
  void enter_rule(const Node& node) override;
  void leave_rule() override;

 private:
  Cut cut_by(const Node& node) const;
  const Node* forward_node(const Node& node) const;

  std::vector<Step> steps_;
  std::unordered_map<const Node*, size_t> position_;
  std::vector<Tensor> draws_, constants_;
  std::span<const Tensor> held_draws_, held_constants_;  ///< Those still to come
  const Node* rule_of_ = nullptr;
  std::vector<const Node*> outer_rules_;
  bool rule_is_detached_ = false;
};

}  // namespace pullback
