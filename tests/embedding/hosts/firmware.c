/* Firmware with no operating system and no start-up files. It plays an episode, and reports to an emulator.
 */
#include "policy.h"

enum { STACK_WORDS = 1024, UNTOUCHED = 0x5A5A5A5A };

void reset(void);

static uint32_t stack[STACK_WORDS];
__attribute__((section(".vectors"))) const struct {
  uint32_t* stack_top;
  void (*start)(void);
} vectors = {stack + STACK_WORDS, reset};

/* Arm's semihosting */
static void call_host(uint32_t operation, uintptr_t argument) {
  register uint32_t r0 __asm__("r0") = operation;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

static void print(uint32_t number) {
  char digits[12] = {[10] = '\n'}, *first = digits + 10;
  do *--first = (char)('0' + number % 10);
  while ((number /= 10) > 0);
  call_host(4, (uintptr_t)first);
}

static __attribute__((noinline)) void play(void) {
  float state[POLICY_STATE_SIZE] = {0}, action[POLICY_ACTION_SIZE];
  for (int step = 0; step < 100; ++step) {
    const float observation[POLICY_OBSERVATION_SIZE] = {(float)(step % 5) / 4, (float)(step % 3) / -2, 1};
    const int failed = policy_step(observation, state, action);
    print(failed ? 0 : (uint32_t)((action[0] + 3) * 1e6F));
  }
}

void reset(void) {
#ifdef __ARM_FP
  *(volatile uint32_t*)0xE000ED88 |= 0xFU << 20; /* Switches the floating-point unit on. */
#endif
  uint32_t unused = 0;
  for (int i = 0; i < STACK_WORDS - 16; ++i) ((volatile uint32_t*)stack)[i] = UNTOUCHED;
  play();
  while (((volatile uint32_t*)stack)[unused] == UNTOUCHED) ++unused;
  print(4 * (STACK_WORDS - unused));
  call_host(0x18, 0x20026);
}
