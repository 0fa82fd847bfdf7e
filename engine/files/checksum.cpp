#include <array>

#include <pullback/engine/files/checksum.h>

namespace pullback {
namespace {

constexpr size_t kBytesAtOnce = 16;

/// Row k holds each byte's effect on the remainder once k more bytes have passed.
constexpr auto kRemainders = [] {
  constexpr uint32_t kPolynomial = 0xEDB88320;
  std::array<std::array<uint32_t, 256>, kBytesAtOnce> rows{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (auto& row : rows) {
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ ((remainder & 1) * kPolynomial);
      row[byte] = remainder;
    }
  }
  return rows;
}();

uint32_t after_bytes(uint32_t remainder, std::string_view bytes) {
  const auto* next = reinterpret_cast<const unsigned char*>(bytes.data());
  size_t left = bytes.size();
  for (; left >= kBytesAtOnce; left -= kBytesAtOnce, next += kBytesAtOnce) {
    // Only the first four bytes wait for the previous remainder, so they go last.
    uint32_t sum = 0;
#pragma GCC unroll 16
    for (size_t later = 0; later < kBytesAtOnce; ++later) {
      const size_t at = kBytesAtOnce - 1 - later;
      sum ^= kRemainders[later][(next[at] ^ (at < 4 ? remainder >> (8 * at) : 0)) & 0xFF];
    }
    remainder = sum;
  }
  for (; left > 0; --left, ++next) remainder = (remainder >> 8) ^ kRemainders[0][(remainder ^ *next) & 0xFF];
  return remainder;
}

/// Zeros act linearly on the remainder, so a page of them takes one step for each of its bits.
uint32_t after_blank_page(uint32_t remainder) {
  static const auto kImages = [] {
    std::array<uint32_t, 32> images{};
    for (int bit = 0; bit < 32; ++bit) images[bit] = after_bytes(1U << bit, blank_page());
    return images;
  }();
  uint32_t result = 0;
  for (int bit = 0; bit < 32; ++bit) result ^= (remainder >> bit & 1) * kImages[bit];
  return result;
}

}  // namespace

std::string_view blank_page() {
  static const std::array<char, 4096> kZeros{};
  return {kZeros.data(), kZeros.size()};
}

uint32_t checksum(std::string_view bytes, uint32_t so_far) {
  uint32_t remainder = ~so_far;
  for (size_t at = 0; at < bytes.size(); at += blank_page().size()) {
    const std::string_view page = bytes.substr(at, blank_page().size());
    remainder = page == blank_page() ? after_blank_page(remainder) : after_bytes(remainder, page);
  }
  return ~remainder;
}

}  // namespace pullback
