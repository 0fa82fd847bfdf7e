// What the library must leave alone in its host's process, and what it must put up with.
#include <cfenv>
#include <clocale>
#include <csignal>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <pullback/algos/policy.h>
#include <pullback/tests/embedding/c_host.h>
#include <pullback/tests/runs/random_policy.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Guest = InScratchFolder;

// The register with the floating-point mode, less its record of past exceptions.
#if defined(__x86_64__)
constexpr uint64_t kFlushToZero = 0x8040;
uint64_t float_mode() { return _mm_getcsr() & ~0x3FU; }
void set_float_mode(uint64_t mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushToZero = 1 << 24;
uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr uint64_t kFlushToZero = 0;
uint64_t float_mode() { return std::fegetround(); }
void set_float_mode(uint64_t) {}
#endif

std::string process_state() {
  std::string state =
      text("float mode ", float_mode(), ", locale ", std::setlocale(LC_ALL, nullptr), ", handlers");
  sigset_t blocked;
  pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    state += text(' ', reinterpret_cast<void*>(action.sa_handler), '/', sigismember(&blocked, number));
  }
  std::error_code elsewhere;  // Only Linux lists a process's threads here.
  return state + text(", threads ",
                      std::distance(std::filesystem::directory_iterator("/proc/self/task", elsewhere), {}));
}

/// Sets up, trains, fails, saves and loads each kind of agent. Returns their files and a message.
std::string visit(const std::function<void()>& meanwhile = [] {}) {
  std::string results;
  for (const char* algorithm : {"ppo", "td3"}) {
    CHost host(algorithm, {{"gamma", "0.75"}, {"hidden", "1200"}});
    EXPECT_OK(pullback_config_set_number(host.config, algorithm[0] == 'p' ? "lambda" : "tau", 0.125));
    host.recreate();
    host.train(8);
    EXPECT_EQ(pullback_config_set(host.config, "gamma", "1234.5"), PULLBACK_BAD_ARGUMENT);
    results += host.saved() + pullback_last_error();
    EXPECT_OK(pullback_agent_load(host.agent, "saved"));
    meanwhile();
  }
  return results;
}

TEST_F(Guest, PrintsNothingAndLeavesSignalsThreadsAndModesAlone) {
  const std::string before = process_state();
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  visit([&] { EXPECT_EQ(process_state(), before); });
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
  EXPECT_EQ(process_state(), before);
}

TEST_F(Guest, LearnsTheSameIfTheHostFlushesDenormalsToZero) {
  visit();
  const Policy expected = Policy::load("saved");
  const uint64_t usual = float_mode();
  set_float_mode(usual | kFlushToZero);
  visit();
  const uint64_t after = float_mode();
  set_float_mode(usual);
  EXPECT_EQ(after, usual | kFlushToZero);
  EXPECT_TRUE(all_close(stored_tensors(Policy::load("saved"))["0.weight"],
                        stored_tensors(expected)["0.weight"], 1e-6));
}

TEST_F(Guest, WritesTheSameBytesInALocaleWithDecimalCommas) {
  struct Continental : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::string expected = visit();
  const std::locale usual = std::locale::global({std::locale::classic(), new Continental});
  // C has a locale of its own, which the build makes where it can.
#ifdef LOCALES
  setenv("LOCPATH", LOCALES, 1);
  EXPECT_NE(std::setlocale(LC_NUMERIC, "commas"), nullptr);
  EXPECT_EQ(std::to_string(0.5), "0,500000");
#endif
  const std::string results = visit();
  std::locale::global(usual);
  std::setlocale(LC_NUMERIC, "C");
  EXPECT_TRUE(results == expected);
}

}  // namespace
}  // namespace pullback::test
