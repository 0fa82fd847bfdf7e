// Stacks that take turns on one host thread. A switch saves a few registers and makes no system call.
#pragma once

#include <cstddef>

namespace pullback::emulator {

class Fiber {
 public:
  /// Stands for the host thread's own stack.
  Fiber() = default;
  /// A new stack, never freed, that calls `entry` when first switched to. `entry` must not return.
  explicit Fiber(void (*entry)());

  /// Suspends this fiber, which must be the running one, until another switches back to it.
  void switch_to(Fiber& next);

 private:
  static void start();
  void arrive();

  void* stack_pointer_ = nullptr;
  void (*entry_)() = nullptr;
  // For AddressSanitizer.
  const void* stack_ = nullptr;
  std::size_t stack_bytes_ = 0;
  [[maybe_unused]] void* fake_stack_ = nullptr;
};

}  // namespace pullback::emulator
