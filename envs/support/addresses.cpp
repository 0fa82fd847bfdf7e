#include <pullback/engine/os/os.h>
#include <pullback/envs/support/addresses.h>

namespace pullback {

bool holds_address(std::string_view bytes) {
  for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    bytes.copy(reinterpret_cast<char*>(&word), sizeof word);
    if (os::is_address(word)) return true;
  }
  return false;
}

}  // namespace pullback
