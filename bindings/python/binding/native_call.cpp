#include <pullback/bindings/python/binding/native_call.h>

namespace pullback::python {
namespace {

namespace nb = nanobind;

// The GIL guards these.
int calls = 0;
std::thread::id exiting_thread;

void end_thread_if_exiting() {
  if (exiting_thread == std::thread::id() || exiting_thread == std::this_thread::get_id()) return;
  PyErr_SetNone(PyExc_SystemExit);
  throw nb::python_error();
}

}  // namespace

NativeCall::NativeCall() {
  end_thread_if_exiting();
  ++calls;
}

NativeCall::~NativeCall() { --calls; }

void NativeCall::begin_exit() { exiting_thread = std::this_thread::get_id(); }

int NativeCall::count() { return calls; }

void SignalCheck::poll() {
  constexpr double kSecondsBetweenChecks = 0.05;
  if (has_raised_) std::rethrow_exception(raised_);  // In a pool's threads too
  if (std::this_thread::get_id() != caller_ || since_check_.seconds() < kSecondsBetweenChecks) return;
  const nb::gil_scoped_acquire locked;
  since_check_ = {};
  try {
    end_thread_if_exiting();
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  } catch (const nb::python_error&) {
    raised_ = std::current_exception();
    has_raised_ = true;
    throw;
  }
}

}  // namespace pullback::python
