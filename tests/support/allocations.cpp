// Every form is replaced, because AddressSanitizer's own forms do not call one another.
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

#include <pullback/tests/support/allocations.h>

namespace {

std::atomic<int64_t> made, freed;

void* try_allocate(size_t bytes, std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) {
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(static_cast<size_t>(alignment), sizeof memory), bytes) != 0)
    return nullptr;
  ++made;
  return memory;
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

void release(void* memory) {
  if (memory != nullptr) ++freed;
  std::free(memory);
}

}  // namespace

int64_t pullback::test::allocations() { return made; }
int64_t pullback::test::live_allocations() { return made - freed; }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PULLBACK_REPLACE(NEW, DELETE)                                                                 \
  void* operator NEW(size_t bytes) { return or_throw(try_allocate(bytes)); }                          \
  void* operator NEW(size_t bytes, std::align_val_t to) { return or_throw(try_allocate(bytes, to)); } \
  void* operator NEW(size_t bytes, const std::nothrow_t&) noexcept { return try_allocate(bytes); }    \
  void* operator NEW(size_t bytes, std::align_val_t to, const std::nothrow_t&) noexcept {             \
    return try_allocate(bytes, to);                                                                   \
  }                                                                                                   \
  void operator DELETE(void* memory) noexcept { release(memory); }                                    \
  void operator DELETE(void* memory, size_t) noexcept { release(memory); }                            \
  void operator DELETE(void* memory, std::align_val_t) noexcept { release(memory); }                  \
  void operator DELETE(void* memory, size_t, std::align_val_t) noexcept { release(memory); }
// NOLINTEND(bugprone-macro-parentheses)

PULLBACK_REPLACE(new, delete)
PULLBACK_REPLACE(new[], delete[])
