#pragma once

#include <atomic>
#include <thread>

#include <nanobind/nanobind.h>

#include <pullback/engine/support/interrupt.h>
#include <pullback/engine/support/stopwatch.h>

namespace pullback::python {

/// A call during which other threads may take the GIL. Python ends a daemon thread by unwinding its stack
/// wherever it asks for the GIL again, which C++ cannot survive. So exiting waits for such calls to return.
class NativeCall {
 public:
  /// Once Python is exiting, this raises SystemExit in every thread but the one that exits.
  NativeCall();
  NativeCall(const NativeCall&) = delete;
  NativeCall& operator=(const NativeCall&) = delete;
  ~NativeCall();

  static void begin_exit();
  static int count();
};

/// Runs Python's signal handlers now and then, so that Ctrl-C ends a long call.
class SignalCheck final : public Interrupter {
 public:
  void poll() override;

 private:
  std::thread::id caller_ = std::this_thread::get_id();
  Stopwatch since_check_;
  std::exception_ptr raised_;
  std::atomic<bool> has_raised_ = false;
  Scope scope_{this};
};

// The order matters: a call is counted while it holds the GIL.
struct WithoutGil {
  NativeCall call;
  nanobind::gil_scoped_release release;
};
struct Interruptible : WithoutGil {
  SignalCheck signals;
};

/// Lets other Python threads run during a call.
using Unlocked = nanobind::call_guard<Interruptible>;
/// The same, for one that must not be cut short.
using Uninterrupted = nanobind::call_guard<WithoutGil>;

}  // namespace pullback::python
