#include <sys/mman.h>
#include <unistd.h>

#include <pullback/tests/emulator/fiber.h>
#include <pullback/tests/emulator/sanitizer.h>
#include <pullback/tests/emulator/work.h>

// Pushes the registers that a callee must preserve, exchanges stacks, and pops the other fiber's.
extern "C" [[gnu::visibility("hidden")]] void pullback_switch_stack(void** save, void* load);

#if defined(__x86_64__)
// Six registers, the return address, and a null one above it that aligns the stack and ends backtraces.
constexpr int kFrameWords = 8, kReturnWord = 6;
asm(R"(
  .pushsection .text
  .globl pullback_switch_stack
pullback_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");
#elif defined(__aarch64__)
// x19 to x30, of which the last is the return address, then d8 to d15.
constexpr int kFrameWords = 20, kReturnWord = 11;
asm(R"(
  .pushsection .text
  .balign 4
  .globl pullback_switch_stack
pullback_switch_stack:
  sub sp, sp, 160
  stp x19, x20, [sp, 0];  stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]
  stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]
  stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, 0];  ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]
  ldp x25, x26, [sp, 48]; ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]
  ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]
  add sp, sp, 160
  ret
  .popsection
)");
#else
#error "The CUDA emulator switches stacks on x86-64 and AArch64 only."
#endif

namespace pullback::emulator {
namespace {

constexpr std::size_t kStackBytes = 256 << 10;
Fiber *departing, *arriving;

}  // namespace

Fiber::Fiber(void (*entry)()) : entry_(entry), stack_bytes_(kStackBytes) {
  void* stack =
      mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED || mprotect(stack, getpagesize(), PROT_NONE) != 0) fault("cannot map a stack");
  stack_ = stack;
  // Staggered, or the tops of all stacks would compete for the same few cache sets.
  static std::size_t created = 0;
  const std::size_t top = kStackBytes - created++ % 128 * 448;
  void** frame = reinterpret_cast<void**>(static_cast<char*>(stack) + top) - kFrameWords;
  frame[kReturnWord] = reinterpret_cast<void*>(&start);
  stack_pointer_ = frame;
}

void Fiber::start() {
  arriving->arrive();
  arriving->entry_();
}

void Fiber::switch_to(Fiber& next) {
  departing = this;
  arriving = &next;
#ifdef PULLBACK_ASAN
  __sanitizer_start_switch_fiber(&fake_stack_, next.stack_, next.stack_bytes_);
#endif
  pullback_switch_stack(&stack_pointer_, next.stack_pointer_);
  arrive();
}

void Fiber::arrive() {
#ifdef PULLBACK_ASAN
  __sanitizer_finish_switch_fiber(fake_stack_, &departing->stack_, &departing->stack_bytes_);
#endif
}

}  // namespace pullback::emulator
