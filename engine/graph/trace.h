#pragma once

#include <unordered_map>
#include <unordered_set>

#include <pullback/engine/graph/node.h>
#include <pullback/engine/variable.h>

namespace pullback {

/// What a function did to placeholders.
struct Tape {
  struct Binding {
    Variable variable;
    Tensor initial;  ///< Its value when the function begins
    Tensor latest;   ///< What a read gives now
  };

  std::vector<Tensor> nodes;  ///< In the order they were made, so inputs come before their uses
  std::vector<Tensor> arguments;
  std::vector<Binding> bindings;
  /// The variables and the finished tensors that it used. Those that outlive it came from outside.
  std::vector<std::weak_ptr<const void>> used;
};

/// While one of these lives, this thread's ops on placeholders and variables go onto a tape instead of
/// running.
class detail::Trace {
 public:
  Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  static Trace* current();

  /// A placeholder for tensors like `example`. Floats are tracked.
  Tensor argument(const Tensor& example);
  Tensor record(Node node);
  Tensor read(const Variable& variable);
  void assign(const Variable& variable, const Tensor& value);

  /// Throws if a tensor is a variable that was read before the trace began, or was computed from a parameter
  /// that was. A plan would keep that old value for ever.
  void note_captures(const std::vector<Tensor>& tensors);
  /// For a tensor whose value is read on the host.
  void note_use(const Tensor& tensor) { tape_.used.emplace_back(tensor.handle()); }

  Tape finish() { return std::move(tape_); }

 private:
  Tape::Binding& bind(const Variable& variable);

  NoGrad recording_{false};
  Tape tape_;
  std::unordered_map<const void*, size_t> binding_of_;
  std::unordered_set<std::shared_ptr<const Node>> vetted_;
};
using detail::Trace;

}  // namespace pullback
