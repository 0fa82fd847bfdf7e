#pragma once

#include <pullback/engine/compile/program.h>

// Fusion and row blocks both look for steps that can advance together, a piece at a time.
namespace pullback::compiler {

/// Says which steps may share a group. A group's key is the extent that its steps advance along.
class GroupRule {
 public:
  virtual ~GroupRule() = default;
  /// The step's key, or 0 if it stands alone. `neighbour` is the key of a group that it reads from, or 0.
  virtual int64_t key(const Step& step, int64_t neighbour) const = 0;
  /// Whether each piece of the step needs only the same piece of this input, which `producer` writes.
  virtual bool streams(const Step& producer, const Step& step, size_t input, int64_t key) const = 0;
  /// Whether a step that needs all of a group's output waits for the group to end, instead of ending it. That
  /// lets a backward pass join its forward pass, despite the loss's mean between them.
  virtual bool steps_wait() const { return false; }
  /// Whether groups of one key that do not read each other should be one.
  virtual bool joins_unrelated() const { return false; }
  /// A group's weights add up to at most 1. Each input that streams from within the group is counted out.
  virtual double weight(const Step&, int /*streamed*/) const { return 0; }
};

struct Group {
  int64_t key = 0;
  std::vector<int> steps{};
};

/// Every step in exactly one group, and the groups in an order that can run.
std::vector<Group> group_steps(const Program& program, const GroupRule& rule);

/// For each value, whether anything outside the group that writes it reads it.
std::vector<bool> escaping_values(const Program& program, const std::vector<Group>& groups);

}  // namespace pullback::compiler
