// Device and pinned memory. Each allocation lies between inaccessible pages, in one reserved range of
// addresses, and device memory is accessible only while the device is working on it.
#pragma once

#include <cstddef>
#include <map>

#include <signal.h>

#include <pullback/tests/emulator/work.h>

namespace pullback::emulator {

/// Garbage is NaN as a float and as a double, and a wild index as an integer.
void fill_with_garbage(std::byte* data, std::size_t bytes);
bool is_garbage(const std::byte* data, std::size_t bytes);

enum class Space { kPageable, kPinned, kDevice };

class Memory {
 public:
  static constexpr std::size_t kCapacity = std::size_t{1} << 30, kAlignment = 256;

  Memory();

  void* allocate(std::size_t bytes, Space space);
  void free(void* pointer, Space space);
  std::size_t available(Space space) const { return kCapacity - used_[static_cast<int>(space)]; }

  /// Where a range lies. Refuses one that is freed or that leaves its allocation.
  Space locate(const void* pointer, std::size_t bytes);
  /// Whether a word of a kernel's arguments points to our memory. Refuses pageable and freed memory.
  bool check_argument(const void* word);
  bool is_live(const void* pointer) { return find(pointer) != nullptr; }

  /// Runs the work with its memory accessible, which it stays until `hide`.
  void run(const Work& work);
  void hide();

 private:
  struct Allocation {
    std::byte* pages;
    std::size_t page_bytes;
    std::byte* data;
    std::size_t bytes;
    Space space;
    bool accessible = false;
    Allocation* next_exposed = nullptr;

    void protect(bool allow);
    void check_margins() const;
  };

  bool reserved(const void* pointer) const;
  Allocation* find(const void* pointer);
  std::byte* find_room(std::size_t span);
  void expose(Allocation& allocation);
  static void on_segfault(int signal, siginfo_t* info, void* context);

  std::byte *base_, *cursor_;
  std::map<const std::byte*, Allocation> live_;  // By the end of the guard that follows each.
  Allocation* exposed_ = nullptr;
  std::size_t used_[3] = {};
};

}  // namespace pullback::emulator
