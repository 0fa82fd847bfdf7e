#include <algorithm>
#include <utility>

#ifdef __linux__
#include <unistd.h>
#endif

#include <pullback/kernels/cpu/workspace.h>

namespace pullback::kernels::cpu {

int64_t cached_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  static const int64_t cache = sysconf(_SC_LEVEL2_CACHE_SIZE);
#else
  const int64_t cache = 0;
#endif
  return std::clamp(cache / 2, kMostCachedBytes / 2, kMostCachedBytes);
}

void* workspace() {
  struct alignas(64) Room {
    char bytes[kWorkspaceBytes];
  };
  thread_local Room* room = nullptr;
  // Destructors of static objects run after this one's, and may still multiply.
  thread_local const struct Owner {
    ~Owner() { delete std::exchange(room, nullptr); }
  } owner;
  if (room == nullptr) room = new Room;  // What is never touched takes no memory.
  return room->bytes;
}

}  // namespace pullback::kernels::cpu
