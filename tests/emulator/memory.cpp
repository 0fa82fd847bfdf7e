#include <algorithm>
#include <array>
#include <cstring>

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <pullback/tests/emulator/memory.h>
#include <pullback/tests/emulator/sanitizer.h>
#include <pullback/tests/emulator/watch.h>

namespace pullback::emulator {
namespace {

constexpr std::size_t kReservedBytes = std::size_t{32} << 30;
constexpr std::size_t kGuardBytes = 64 << 10;  // A whole number of pages on every system.
constexpr std::size_t kGarbageBytes = 4096;

// The pattern follows the address, so that any part of a filled range can be checked alone.
const std::byte* garbage_for(const std::byte* address) {
  static constexpr auto kPattern = [] {
    std::array<std::uint32_t, kGarbageBytes / 4 + 1> words{};
    words.fill(0x7ffda5c3);
    return words;
  }();
  return reinterpret_cast<const std::byte*>(kPattern.data()) + reinterpret_cast<std::uintptr_t>(address) % 4;
}

std::size_t round_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Nearly every integer is ruled out by its size: below the program there is only a sanitizer's shadow memory.
// For the rest, the kernel says whether it can read a byte there.
bool points_to_host_memory(const void* word) {
  static const std::uintptr_t lowest = std::max<std::uintptr_t>(getauxval(AT_PHDR), 1ull << 32);
  const auto address = reinterpret_cast<std::uintptr_t>(word);
  if (address < lowest || address >> 48 != 0 || watch::owns(word)) return false;
  int ends[2];
  if (pipe(ends) != 0) fault("cannot open a pipe");
  const bool readable = syscall(SYS_write, ends[1], word, 1) == 1;
  close(ends[0]);
  close(ends[1]);
  return readable;
}

Memory* watched_memory;
struct sigaction previous_handler;

}  // namespace

void fill_with_garbage(std::byte* data, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += kGarbageBytes)
    std::memcpy(data + done, garbage_for(data), std::min(kGarbageBytes, bytes - done));
}

bool is_garbage(const std::byte* data, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += kGarbageBytes)
    if (std::memcmp(data + done, garbage_for(data), std::min(kGarbageBytes, bytes - done)) != 0) return false;
  return true;
}

void Memory::Allocation::protect(bool allow) {
  if (mprotect(pages, page_bytes, allow ? PROT_READ | PROT_WRITE : PROT_NONE) != 0) fault("mprotect failed");
  accessible = allow;
}

// Alignment leaves a little room on either side that page protection cannot cover.
void Memory::Allocation::check_margins() const {
  const auto check = [&](const std::byte* begin, const std::byte* end, const char* side) {
    ASAN_UNPOISON_MEMORY_REGION(begin, end - begin);
    if (!is_garbage(begin, end - begin))
      fault(text("overrun: a write just ", side, " an allocation of ", bytes, " bytes"));
    ASAN_POISON_MEMORY_REGION(begin, end - begin);
  };
  check(std::max(pages, data - kAlignment), data, "before");
  check(data + bytes, pages + page_bytes, "after");
}

Memory::Memory() {
  // Two neighbouring ints in an argument may look like a pointer. Up here, the second cannot be an aligned
  // offset.
  void* const wanted =
      reinterpret_cast<void*>(std::uintptr_t{0x4441} << 32);  // NOLINT(performance-no-int-to-ptr)
  void* range = mmap(wanted, kReservedBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) fault("cannot reserve addresses for device memory");
  base_ = cursor_ = static_cast<std::byte*>(range);
  watched_memory = this;
#ifdef PULLBACK_WATCH
  watch::set_device_memory({base_, kReservedBytes});
#endif
  struct sigaction handler = {};
  handler.sa_sigaction = on_segfault;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &handler, &previous_handler);
}

bool Memory::reserved(const void* pointer) const {
  return reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(base_) < kReservedBytes;
}

// The allocation whose pages or guards hold the address.
Memory::Allocation* Memory::find(const void* pointer) {
  const auto* address = static_cast<const std::byte*>(pointer);
  const auto next = live_.upper_bound(address);
  return next != live_.end() && address >= next->second.pages - kGuardBytes ? &next->second : nullptr;
}

// Goes round the whole range before reusing an address, so that a stale pointer stays invalid.
std::byte* Memory::find_room(std::size_t span) {
  for (int laps = 0; laps < 2;) {
    const auto next = live_.upper_bound(cursor_);
    const std::byte* limit = next == live_.end() ? base_ + kReservedBytes : next->second.pages - kGuardBytes;
    if (cursor_ + span <= limit) return std::exchange(cursor_, cursor_ + span);
    laps += next == live_.end();
    cursor_ = next == live_.end() ? base_ : next->second.pages + next->second.page_bytes + kGuardBytes;
  }
  throw Refusal{cudaErrorMemoryAllocation, "no addresses are left"};
}

void* Memory::allocate(std::size_t bytes, Space space) {
  if (bytes == 0) return nullptr;
  require(bytes <= available(space), cudaErrorMemoryAllocation, "no room for ", bytes, " bytes");
  const std::size_t padded = round_up(bytes, kAlignment), page_bytes = round_up(padded, getpagesize());
  std::byte* pages = find_room(page_bytes + 2 * kGuardBytes) + kGuardBytes;
  Allocation allocation{pages, page_bytes, pages + page_bytes - padded, bytes, space};
  allocation.protect(true);
  fill_with_garbage(pages, page_bytes);
  ASAN_POISON_MEMORY_REGION(pages, page_bytes);
  ASAN_UNPOISON_MEMORY_REGION(allocation.data, bytes);
  if (space == Space::kDevice) allocation.protect(false);
  live_.emplace(pages + page_bytes + kGuardBytes, allocation);
  used_[static_cast<int>(space)] += padded;
  return allocation.data;
}

void Memory::free(void* pointer, Space space) {
  Allocation* allocation = find(pointer);
  require(allocation && allocation->data == pointer && allocation->space == space, cudaErrorInvalidValue,
          pointer, " is not the start of a live allocation of this kind");
  allocation->protect(false);
  madvise(allocation->pages, allocation->page_bytes, MADV_DONTNEED);
  ASAN_UNPOISON_MEMORY_REGION(allocation->pages, allocation->page_bytes);
  used_[static_cast<int>(space)] -= round_up(allocation->bytes, kAlignment);
  live_.erase(allocation->pages + allocation->page_bytes + kGuardBytes);
}

Space Memory::locate(const void* pointer, std::size_t bytes) {
  require(pointer, cudaErrorInvalidValue, "a null pointer");
  if (!reserved(pointer)) return Space::kPageable;
  const Allocation* allocation = find(pointer);
  require(allocation, cudaErrorInvalidValue, pointer, " is freed memory");
  const std::ptrdiff_t offset = static_cast<const std::byte*>(pointer) - allocation->data;
  require(bytes <= allocation->bytes && static_cast<std::size_t>(offset) <= allocation->bytes - bytes,
          cudaErrorInvalidValue, "overrun: ", bytes, " bytes at offset ", offset, " of an allocation of ",
          allocation->bytes);
  return allocation->space;
}

bool Memory::check_argument(const void* word) {
  const bool ours = reserved(word);
  if (ours)
    require(find(word), cudaErrorIllegalAddress, "an argument points to freed memory, at ", word);
  else
    require(!points_to_host_memory(word), cudaErrorIllegalAddress, "an argument holds a host pointer, ",
            word);
  return ours;
}

void Memory::expose(Allocation& allocation) {
  if (allocation.accessible) return;
  allocation.protect(true);
  allocation.next_exposed = std::exchange(exposed_, &allocation);
}

void Memory::run(const Work& work) {
  running_work = &work;
  for (const void* pointer : work.pointers) {
    Allocation* allocation = find(pointer);
    if (!allocation) fault(text("a graph uses freed memory, at ", pointer));
    expose(*allocation);
  }
  work.run();
  for (const void* pointer : work.pointers) find(pointer)->check_margins();
  running_work = nullptr;
}

void Memory::hide() {
  for (; exposed_; exposed_ = exposed_->next_exposed) {
    exposed_->check_margins();
    exposed_->protect(false);
  }
}

void Memory::on_segfault(int, siginfo_t* info, void*) {
  const auto* address = static_cast<const std::byte*>(info->si_addr);
  const bool ours = watched_memory->reserved(address);
  if (!running_work) {
    if (ours)
      fault(text("the host touched device memory (or overran or freed pinned memory), at ", info->si_addr));
    sigaction(SIGSEGV, &previous_handler, nullptr);  // The access repeats, and that handler gets it.
    return;
  }
  if (!ours) fault(text("an illegal or misaligned address, ", info->si_addr));
  Allocation* allocation = watched_memory->find(address);
  if (!allocation) fault(text("an access to freed memory, or a distant overrun, at ", info->si_addr));
  if (address < allocation->pages || address >= allocation->pages + allocation->page_bytes)
    fault(text("overrun: offset ", address - allocation->data, " of an allocation of ", allocation->bytes,
               " bytes"));
  watched_memory->expose(*allocation);  // The kernel found this pointer in memory, not among its arguments.
}

}  // namespace pullback::emulator
