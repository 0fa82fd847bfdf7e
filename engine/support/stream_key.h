#pragma once

#include <string_view>

#include <pullback/kernels/philox.h>

namespace pullback {

/// The Philox key of one stream. Streams of different seeds, components or indices are independent.
inline uint64_t stream_key(uint64_t seed, std::string_view component, uint64_t index = 0) {
  uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const char letter : component) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
  return kernels::wide_word(kernels::philox(seed, hash, index), 0);
}

}  // namespace pullback
