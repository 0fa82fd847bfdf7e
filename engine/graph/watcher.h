#pragma once

#include <utility>

#include <pullback/engine/graph/node.h>

namespace pullback {

/// Sees each op that a thread applies. Meanwhile every node keeps its inputs, tracked or not, and compiled
/// functions simply run, so nothing that a function does is hidden.
class Watcher {
 public:
  /// The watcher watches while one of these lives.
  class Scope {
   public:
    explicit Scope(Watcher& watcher) : previous_(std::exchange(current_, &watcher)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { current_ = previous_; }

   private:
    Watcher* previous_;
  };

  /// While one of these lives, the thread's ops are part of this node's derivative.
  class Rule {
   public:
    explicit Rule(const Node& node) : watcher_(current_), was_active_(std::exchange(is_active_, true)) {
      if (watcher_ != nullptr) watcher_->enter_rule(node);
    }
    Rule(const Rule&) = delete;
    Rule& operator=(const Rule&) = delete;
    ~Rule() {
      if (watcher_ != nullptr) watcher_->leave_rule();
      is_active_ = was_active_;
    }

    static bool is_active() { return is_active_; }

   private:
    static inline thread_local bool is_active_ = false;
    Watcher* watcher_;
    bool was_active_;
  };

  virtual ~Watcher() = default;
  static Watcher* current() { return current_; }

  /// A result to use without running this node, or an empty tensor.
  virtual Tensor substitute(const Node& node) = 0;
  /// Is told of each node that has run.
  virtual void note(const Tensor& result) = 0;
  /// Is told when a `Rule` begins and ends. They may nest.
  virtual void enter_rule(const Node& node) = 0;
  virtual void leave_rule() = 0;

 private:
  static inline thread_local Watcher* current_ = nullptr;
};

}  // namespace pullback
