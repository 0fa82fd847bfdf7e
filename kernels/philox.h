#pragma once

#include <pullback/kernels/dtype.h>

namespace pullback::kernels {

struct RandomBlock {
  uint32_t word[4];
};

/// Philox4x32-10 (Salmon et al., 2011): 128 random bits as a pure function of a key and a counter.
/// The counter's low half numbers the blocks of one draw, and its high half numbers the draws.
PULLBACK_SHARED RandomBlock philox(uint64_t key, uint64_t draw, uint64_t block) {
  auto k0 = static_cast<uint32_t>(key), k1 = static_cast<uint32_t>(key >> 32);
  auto c0 = static_cast<uint32_t>(block), c1 = static_cast<uint32_t>(block >> 32);
  auto c2 = static_cast<uint32_t>(draw), c3 = static_cast<uint32_t>(draw >> 32);
  for (int round = 0; round < 10; ++round) {
    const uint64_t left = uint64_t{0xD2511F53} * c0, right = uint64_t{0xCD9E8D57} * c2;
    c0 = static_cast<uint32_t>(right >> 32) ^ c1 ^ k0;
    c1 = static_cast<uint32_t>(right);
    c2 = static_cast<uint32_t>(left >> 32) ^ c3 ^ k1;
    c3 = static_cast<uint32_t>(left);
    k0 += 0x9E3779B9;
    k1 += 0xBB67AE85;
  }
  return {{c0, c1, c2, c3}};
}

/// How many values of type `T` one block yields.
template <class T>
inline constexpr int kPerBlock = 16 / sizeof(T);

PULLBACK_SHARED uint64_t wide_word(const RandomBlock& bits, int lane) {
  return bits.word[2 * lane] | uint64_t{bits.word[2 * lane + 1]} << 32;
}

/// A float on the open interval (0, 1), so that its logarithm is finite, or a non-negative int64.
template <class T>
PULLBACK_SHARED T uniform_value(const RandomBlock& bits, int lane) {
  if constexpr (std::is_same_v<T, int64_t>) {
    return static_cast<int64_t>(wide_word(bits, lane) >> 1);
  } else if constexpr (std::is_same_v<T, float>) {
    return (static_cast<float>(static_cast<int32_t>(bits.word[lane] >> 9)) + 0.5F) * 0x1p-23F;
  } else {
    return (static_cast<double>(static_cast<int64_t>(wide_word(bits, lane) >> 12)) + 0.5) * 0x1p-52;
  }
}

/// A random permutation whose elements can be computed independently, so every device gets the same one.
/// A Feistel network permutes the next power of two; a value that lands outside is sent round again.
class Permutation {
 public:
  PULLBACK_SHARED Permutation(uint64_t key, uint64_t draw, uint32_t size) : size_(size) {
    for (int block = 0; block < kRounds / 4; ++block) {
      const RandomBlock bits = philox(key, draw, block);
      for (int lane = 0; lane < 4; ++lane) keys_[4 * block + lane] = bits.word[lane];
    }
    int bits = 8;  // Narrower networks reach too few permutations.
    while (bits < 31 && (uint32_t{1} << bits) < size) ++bits;
    low_bits_ = bits / 2;
    high_bits_ = bits - low_bits_;
  }

  PULLBACK_SHARED uint32_t scramble(uint32_t value) const {
    uint32_t low = value & ((uint32_t{1} << low_bits_) - 1), high = value >> low_bits_;
    for (int round = 0; round < kRounds; round += 2) {
      high ^= mix(low + keys_[round]) >> (32 - high_bits_);
      low ^= mix(high + keys_[round + 1]) >> (32 - low_bits_);
    }
    return high << low_bits_ | low;
  }

  /// Element `i` is `settle(scramble(i))`. The halves are apart because only the first vectorises.
  PULLBACK_SHARED uint32_t settle(uint32_t value) const {
    while (value >= size_) value = scramble(value);
    return value;
  }

 private:
  static constexpr int kRounds = 8;

  static PULLBACK_SHARED uint32_t mix(uint32_t value) {
    value *= 0x9E3779B1;
    return (value ^ value >> 15) * 0x85EBCA6B;
  }

  uint32_t keys_[kRounds] = {};
  uint32_t size_;
  int low_bits_ = 0, high_bits_ = 0;
};

}  // namespace pullback::kernels
