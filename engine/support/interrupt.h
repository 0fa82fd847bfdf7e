#pragma once

#include <exception>

namespace pullback {

/// Work was given up on request. It is no `Error`, so nothing on its way out takes it for a failure.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

/// Ends long work early, by throwing from `poll`. Every op, compiled call and slow step polls the present
/// one.
class Interrupter {
 public:
  /// While it lives, this thread and the tasks that it gives to a pool have that interrupter, or none.
  class Scope {
   public:
    explicit Scope(Interrupter* interrupter);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Interrupter* previous_;
  };

  static Interrupter* current();

  virtual ~Interrupter() = default;
  /// It must be quick, and any thread may call it.
  virtual void poll() = 0;
};

inline void poll_interrupter() {
  if (Interrupter* interrupter = Interrupter::current()) interrupter->poll();
}

/// Whether polling would throw. An interruption may have been turned into another exception, as by Python.
inline bool is_interrupted() {
  try {
    poll_interrupter();
    return false;
  } catch (...) {
    return true;
  }
}

}  // namespace pullback
