// Fills a kernel's __shared__ variables with garbage before each block.
//
// They are thread-local variables of the program or library that holds the kernel, and device code uses no
// others. So that module's thread-local storage can be overwritten while a block runs, if the host's values
// are put back. It holds every kernel's variables, so we learn which chunks of it this kernel writes.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace pullback::emulator {

/// This thread's storage for the module that holds the code.
std::span<std::byte> thread_storage(const void* code);

class SharedMemory {
 public:
  /// Runs one block. With `survey`, poisons all the storage and notes the chunks that the block writes.
  template <class RunBlock>
  void around(const void* kernel, bool survey, RunBlock run_block) {
    if (survey || !written_.empty()) poison(kernel, survey);
    run_block();
    if (!storage_.empty()) restore(survey);
  }

 private:
  void poison(const void* kernel, bool survey);
  void restore(bool survey);
  std::span<std::byte> chunk(std::size_t offset) const;

  std::span<std::byte> storage_;                 // Empty between blocks.
  std::vector<std::size_t> written_, poisoned_;  // Offsets of chunks.
};

}  // namespace pullback::emulator
