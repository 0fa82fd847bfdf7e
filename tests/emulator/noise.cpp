// A GPU's transcendental functions are not the host's. The linker sends calls to these here, and inside a
// kernel each result moves by up to one place, in a direction that its own bits decide.
#include <bit>
#include <cmath>

#include <pullback/tests/emulator/work.h>

namespace {

/// Whole results stay, as they do on a GPU: exp(0), log(1), a small power of 2, or tanh where it saturates.
template <class T>
T jittered(T value) {
  if (pullback::emulator::running_work == nullptr || !std::isnormal(value) || value == std::floor(value))
    return value;
  const std::uint64_t choice =
      (std::bit_cast<std::uint64_t>(static_cast<double>(value)) * 0x9e3779b97f4a7c15 >> 32) % 3;
  return choice == 0 ? value : std::nextafter(value, choice == 1 ? T{0} : 2 * value);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses these
#define PULLBACK_NOISY(name)                                                  \
  extern "C" float __wrap_##name##f(float x) { return jittered(name##f(x)); } \
  extern "C" double __wrap_##name(double x) { return jittered(name(x)); }
PULLBACK_NOISY(exp)
PULLBACK_NOISY(log)
PULLBACK_NOISY(log1p)
PULLBACK_NOISY(tanh)
PULLBACK_NOISY(sin)
PULLBACK_NOISY(cos)
#undef PULLBACK_NOISY

extern "C" float __wrap_powf(float x, float y) { return jittered(powf(x, y)); }
extern "C" double __wrap_pow(double x, double y) { return jittered(pow(x, y)); }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
