#include <cstdint>

#include <sys/mman.h>
#include <unistd.h>

#include <pullback/envs/support/addresses.h>

namespace pullback {

bool holds_address(std::string_view bytes) {
  // Heaps, stacks and relocated programs lie between these. Counters lie below, and doubles above.
  constexpr uint64_t kLowest = uint64_t{1} << 45, kHighest = uint64_t{1} << 48;
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    bytes.copy(reinterpret_cast<char*>(&word), sizeof word);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): this only asks whether the page exists.
    if (word >= kLowest && word < kHighest &&
        msync(reinterpret_cast<void*>(word / page * page), 1, MS_ASYNC) == 0)  // NOLINT(*-int-to-ptr)
      return true;
  }
  return false;
}

}  // namespace pullback
