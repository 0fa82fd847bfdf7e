// Sees each load and store of a kernel that was compiled with -fsanitize=thread, whose hooks it defines in
// the place of that sanitizer's. From those it finds races, and counts the traffic of global memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace pullback::emulator::watch {

void set_device_memory(std::span<std::byte> range);

/// The two ranges are the kernel's static and dynamic shared memory.
void begin_launch(std::span<std::byte> static_shared, std::span<std::byte> dynamic_shared,
                  std::size_t dynamic_bytes);
void begin_block();
void pass_barrier();
/// Returns the bytes of the 32-byte sectors that its blocks read, and of those that they wrote.
std::int64_t end_launch();

/// Whether it is in the vast ranges that this keeps its notes in.
bool owns(const void* address);

/// For an access that the emulator makes on a thread's behalf.
void note(const void* address, std::size_t bytes, bool writes);

}  // namespace pullback::emulator::watch
