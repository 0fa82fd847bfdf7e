// Time is counted in phases, each of which runs from a block's start or a barrier to the next. Two accesses
// to one word race if either writes, and they are by two threads in one phase, or by two blocks of one
// launch.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include <sys/mman.h>

#include <pullback/tests/emulator/watch.h>
#include <pullback/tests/emulator/work.h>

namespace pullback::emulator::watch {
namespace {

using Phase = std::uint32_t;

constexpr std::size_t kSector = 32, kMostShared = 1 << 20;
constexpr std::uint16_t kSeveral = 0xffff;

struct Cell {
  Phase written, read;
  std::uint16_t writer, reader;
};

struct Sector {
  Phase written, read;
};

std::vector<std::span<const std::byte>>& reservations() {
  static auto& all = *new std::vector<std::span<const std::byte>>;
  return all;
}

template <class T>
T* zeroed(std::size_t count) {
  void* memory = mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) fault("cannot reserve addresses for finding races");
  reservations().emplace_back(static_cast<std::byte*>(memory), count * sizeof(T));
  return static_cast<T*>(memory);
}

/// Threads may share a word of bools, so single bytes have cells of their own.
struct Region {
  std::uintptr_t start = 0, size = 0;
  Cell *words = nullptr, *bytes = nullptr;

  void reserve(std::size_t most) {
    if (words == nullptr) words = zeroed<Cell>(most / 4), bytes = zeroed<Cell>(most);
  }
  void cover(std::span<std::byte> range) {
    start = reinterpret_cast<std::uintptr_t>(range.data()), size = range.size();
  }
};

struct State {
  Region device, static_shared, dynamic_shared;
  std::span<std::byte> device_range;
  std::size_t dynamic_bytes = 0;
  Sector* sectors = nullptr;
  bool finds_races = true;
  std::int64_t traffic = 0;

  Phase phase = 0, block = 0, launch = 0;  // The present one, and the first of this block and of this launch
  Phase fenced = 0, acquired = 0;          // When this block last called __threadfence, and first an atomic
};
constinit State state;

/// For each phase of this launch, whether its block went on to publish it, by a fence, a barrier and an
/// atomic.
std::vector<bool>& published() {
  static auto& phases = *new std::vector<bool>;
  return phases;
}

std::uint16_t thread_number() {
  return static_cast<std::uint16_t>(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
}

bool is_of_rival_block(Phase then) {
  if (then < state.launch || then >= state.block) return false;
  const bool has_acquired = state.acquired >= state.block && state.acquired < state.phase;
  return !(has_acquired && published()[then - state.launch]);
}

[[noreturn]] void report(const char* rival, const char* earlier, bool writes, const Region& region,
                         std::uintptr_t offset) {
  fault(text("race: this thread ", writes ? "writes" : "reads", " what another ", rival, ' ', earlier,
             ", at offset ", offset, " of ", &region == &state.device ? "device" : "shared", " memory"));
}

void visit(const Region& region, Cell& cell, std::uintptr_t offset, bool writes, bool records) {
  const std::uint16_t self = thread_number();
  const bool is_global = &region == &state.device;
  if (cell.written == state.phase && cell.writer != self)
    report("thread", "wrote since the last barrier", writes, region, offset);
  if (is_global && is_of_rival_block(cell.written)) report("block", "wrote", writes, region, offset);
  const bool rival_read = is_global && is_of_rival_block(cell.read);
  if (writes && cell.read == state.phase && cell.reader != self)
    report("thread", "read since the last barrier", writes, region, offset);
  if (writes && rival_read) report("block", "read", writes, region, offset);
  if (!records) return;
  if (writes) {
    cell.written = state.phase, cell.writer = self;
  } else if (!rival_read) {
    cell.reader = cell.read == state.phase && cell.reader != self ? kSeveral : self;
    cell.read = state.phase;
  }
}

void look_for_races(const Region& region, std::uintptr_t offset, std::size_t bytes, bool writes) {
  const bool is_whole = (offset | bytes) % 4 == 0;
  for (std::uintptr_t at = offset; at < offset + bytes; at += is_whole ? 4 : 1) {
    visit(region, region.words[at / 4], at, writes, is_whole);
    if (!is_whole) visit(region, region.bytes[at], at, writes, true);
  }
}

void count_sectors(std::uintptr_t offset, std::size_t bytes, bool writes) {
  for (std::uintptr_t sector = offset / kSector; sector * kSector < offset + bytes; ++sector) {
    Phase& last = writes ? state.sectors[sector].written : state.sectors[sector].read;
    if (last < state.block) state.traffic += kSector;
    last = state.phase;
  }
}

[[gnu::noinline]] void note_in(const Region& region, std::uintptr_t offset, std::size_t bytes, bool writes) {
  if (&region == &state.dynamic_shared && offset + bytes > state.dynamic_bytes)
    fault(text("overrun: offset ", offset, " of ", state.dynamic_bytes, " bytes of dynamic shared memory"));
  if (&region == &state.device) count_sectors(offset, bytes, writes);
  if (state.finds_races) look_for_races(region, offset, bytes, writes);
}

/// Most accesses are to stacks, or are reads of a word that several threads have read in this phase already.
[[gnu::always_inline]] inline void note_inline(const void* address, std::size_t bytes, bool writes) {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  if (const std::uintptr_t offset = at - state.dynamic_shared.start; offset < state.dynamic_shared.size) {
    const Cell& cell = state.dynamic_shared.words[offset / 4];
    if (writes || bytes > 4 || cell.read != state.phase || cell.reader != kSeveral)
      note_in(state.dynamic_shared, offset, bytes, writes);
  } else if (at - state.device.start < state.device.size) {
    note_in(state.device, at - state.device.start, bytes, writes);
  } else if (at - state.static_shared.start < state.static_shared.size) {
    note_in(state.static_shared, at - state.static_shared.start, bytes, writes);
  }
}

}  // namespace

void set_device_memory(std::span<std::byte> range) {
  state.device_range = range;
  state.device.reserve(range.size());
  state.sectors = zeroed<Sector>(range.size() / kSector);
  state.static_shared.reserve(kMostShared);
  state.dynamic_shared.reserve(kMostShared);
}

void begin_launch(std::span<std::byte> static_shared, std::span<std::byte> dynamic_shared,
                  std::size_t dynamic_bytes) {
  state.finds_races = state.sectors != nullptr && std::getenv("PULLBACK_EMULATE_NO_RACES") == nullptr;
  state.device.cover(state.device_range);
  if (state.finds_races) {
    state.static_shared.cover(static_shared.first(std::min(static_shared.size(), kMostShared)));
    state.dynamic_shared.cover(dynamic_shared);
  }
  state.dynamic_bytes = dynamic_bytes;
  state.launch = state.phase + 1;
  state.traffic = 0;
  published().clear();
}

void begin_block() {
  state.block = ++state.phase;
  published().resize(state.phase - state.launch);
}

void pass_barrier() { ++state.phase; }

std::int64_t end_launch() {
  state.device.size = state.static_shared.size = state.dynamic_shared.size = 0;
  return state.traffic;
}

void note(const void* address, std::size_t bytes, bool writes) { note_inline(address, bytes, writes); }

bool owns(const void* address) {
  return std::ranges::any_of(reservations(), [&](std::span<const std::byte> range) {
    return address >= range.data() && address < range.data() + range.size();
  });
}

}  // namespace pullback::emulator::watch

void __threadfence() { pullback::emulator::watch::state.fenced = pullback::emulator::watch::state.phase; }

void pullback::emulator::note_atomic() {
  using watch::state;
  if (state.acquired < state.block) state.acquired = state.phase;
  if (state.fenced < state.block || state.fenced == state.phase) return;
  // The block's start has made room for the earlier blocks' phases. Its own are noted ahead.
  std::vector<bool>& phases = watch::published();
  phases.resize(std::max<std::size_t>(phases.size(), state.fenced + 1 - state.launch));
  std::fill(phases.begin() + (state.block - state.launch), phases.end(), true);
}

// A build under the real sanitizer has its own.
#ifdef PULLBACK_WATCH
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, readability-non-const-parameter):
// the compiler chooses these
extern "C" {
using pullback::emulator::watch::note_inline;

#define PULLBACK_HOOKS(bytes)                                                    \
  void __tsan_read##bytes(void* address) { note_inline(address, bytes, false); } \
  void __tsan_write##bytes(void* address) { note_inline(address, bytes, true); } \
  void __tsan_volatile_read##bytes(void*) {}                                     \
  void __tsan_volatile_write##bytes(void*) {}
PULLBACK_HOOKS(1)
PULLBACK_HOOKS(2)
PULLBACK_HOOKS(4)
PULLBACK_HOOKS(8)
PULLBACK_HOOKS(16)
#undef PULLBACK_HOOKS

void __tsan_read_range(void* address, std::size_t bytes) { note_inline(address, bytes, false); }
void __tsan_write_range(void* address, std::size_t bytes) { note_inline(address, bytes, true); }
void __tsan_init() {}
void __tsan_vptr_update(void**, void*) {}

// The host's code in the same files counts references, and guards its statics.
char __tsan_atomic8_load(const volatile char* address, int) {
  return __atomic_load_n(address, __ATOMIC_SEQ_CST);
}
int __tsan_atomic32_load(const volatile int* address, int) {
  return __atomic_load_n(address, __ATOMIC_SEQ_CST);
}
long long __tsan_atomic64_load(const volatile long long* address, int) {
  return __atomic_load_n(address, __ATOMIC_SEQ_CST);
}
int __tsan_atomic32_fetch_add(volatile int* address, int value, int) {
  return __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, readability-non-const-parameter)
#endif
