#pragma once

#include <cstdint>

// For test programs that link pullback_test_allocations.
namespace pullback::test {

/// How many times any form of `operator new` has been called.
int64_t allocations();
/// How many of those blocks have not been deleted.
int64_t live_allocations();

template <class F>
int64_t allocations_in(F f) {
  const int64_t before = allocations();
  f();
  return allocations() - before;
}

}  // namespace pullback::test
