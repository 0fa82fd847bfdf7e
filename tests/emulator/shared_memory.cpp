#include <algorithm>

#include <link.h>

#include <pullback/tests/emulator/memory.h>
#include <pullback/tests/emulator/sanitizer.h>
#include <pullback/tests/emulator/shared_memory.h>

namespace pullback::emulator {
namespace {

constexpr std::size_t kChunkBytes = 4096;

std::vector<std::byte>& host_values() {
  static auto& values = *new std::vector<std::byte>;  // Kernels may run during static destruction.
  return values;
}

}  // namespace

std::span<std::byte> thread_storage([[maybe_unused]] const void* code) {
#if defined(__clang__) && defined(PULLBACK_ASAN)
  return {};  // Clang links the sanitizer, and the thread-local state that it needs, into the program.
#else
  struct Search {
    std::uintptr_t code;
    std::span<std::byte> storage;
  } search{reinterpret_cast<std::uintptr_t>(code), {}};
  const auto visit = [](dl_phdr_info* module, std::size_t, void* context) -> int {
    auto& [address, storage] = *static_cast<Search*>(context);
    bool found = false;
    std::size_t bytes = 0;
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type == PT_LOAD) found |= address - module->dlpi_addr - segment.p_vaddr < segment.p_memsz;
      if (segment.p_type == PT_TLS) bytes = segment.p_memsz;
    }
    if (found && module->dlpi_tls_data) storage = {static_cast<std::byte*>(module->dlpi_tls_data), bytes};
    return found;
  };
  dl_iterate_phdr(visit, &search);
  return search.storage;
#endif
}

std::span<std::byte> SharedMemory::chunk(std::size_t offset) const {
  return storage_.subspan(offset, std::min(kChunkBytes, storage_.size() - offset));
}

// Nothing allocates while the storage is poisoned: the program's operator new may keep thread-local state.
void SharedMemory::poison(const void* kernel, bool survey) {
  storage_ = thread_storage(kernel);
  poisoned_.clear();
  for (std::size_t offset = 0; offset < storage_.size(); offset += kChunkBytes)
    if (survey || std::ranges::find(written_, offset) != written_.end()) poisoned_.push_back(offset);
  written_.reserve(poisoned_.size());
  if (host_values().size() < storage_.size()) host_values().resize(storage_.size());
  for (const std::size_t offset : poisoned_) {
    const std::span<std::byte> bytes = chunk(offset);
    std::memcpy(&host_values()[offset], bytes.data(), bytes.size());
    fill_with_garbage(bytes.data(), bytes.size());
  }
}

void SharedMemory::restore(bool survey) {
  for (const std::size_t offset : poisoned_) {
    const std::span<std::byte> bytes = chunk(offset);
    if (survey && !is_garbage(bytes.data(), bytes.size()) &&
        std::ranges::find(written_, offset) == written_.end())
      written_.push_back(offset);
    std::memcpy(bytes.data(), &host_values()[offset], bytes.size());
  }
  storage_ = {};
}

}  // namespace pullback::emulator
