#pragma once

#include <pullback/kernels/bfloat16.h>
#include <pullback/kernels/cpu/isa/simd.h>

// How a packed operand holds its values. Each lane is a word, which has `kValues` neighbours along k:
//
//   along    makes the words of `depth` values that lie side by side, if they are not words already
//   across   makes a pack of words from as many rows, which are `pitch` apart and of which `depth` exist
//   add      adds the products of two packs of words to a sum, once it has had each of `kTurns` turns
namespace pullback::kernels::cpu::PULLBACK_ISA {

template <class T>
struct WholeWords {
  using S = Simd<T>;
  using Pack = typename S::Pack;
  static constexpr int kValues = 1, kTurns = 1;

  template <class... Lanes>
  static PULLBACK_SHARED Pack across(const T* from, int64_t /*pitch*/, int64_t /*depth*/, Lanes... lanes) {
    return S::load(from, lanes...);
  }
  static PULLBACK_SHARED Pack add(int /*turn*/, Pack a, Pack b, Pack sum) {
    return S::multiply_add(a, b, sum);
  }
};

using FloatPack = Simd<float>::Pack;

// Not std::bit_cast, whose copies the linker would share between instruction sets. MSVC has this too.
PULLBACK_SHARED BitsPack bits_of(FloatPack values) { return __builtin_bit_cast(BitsPack, values); }
PULLBACK_SHARED FloatPack floats_of(BitsPack bits) { return __builtin_bit_cast(FloatPack, bits); }

/// What AVX-512's instructions for bfloat16 do, in plain code.
struct PlainBfloat16 {
  static constexpr int kTurns = 2;

  static PULLBACK_SHARED BitsPack rounded(FloatPack values) { return rounded_to_bfloat16(bits_of(values)); }
  static PULLBACK_SHARED HalvesPack narrowed(FloatPack values) { return low_halves(rounded(values) >> 16); }
  /// The later of each pair goes first.
  static PULLBACK_SHARED FloatPack add(int turn, FloatPack a, FloatPack b, FloatPack sum) {
    const auto half = [=](FloatPack words) {
      const auto bits = bits_of(words);
      return floats_of(turn == 0 ? bits >> 16 << 16 : bits << 16);
    };
    return Simd<float>::multiply_add(half(a), half(b), sum);
  }
};

#ifdef __AVX512F__
/// The instructions themselves. They are written out so that the rest of the set can run without them.
struct NativeBfloat16 {
  static constexpr int kTurns = 1;

  static bool is_supported() { return __builtin_cpu_supports("avx512bf16"); }
  static PULLBACK_SHARED BitsPack rounded(FloatPack values) {
    return reinterpret_cast<BitsPack>(_mm512_cvtepu16_epi32(reinterpret_cast<__m256i>(narrowed(values))))
           << 16;
  }
  static PULLBACK_SHARED HalvesPack narrowed(FloatPack values) {
    HalvesPack halves;
    asm("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(values));
    return halves;
  }
  static PULLBACK_SHARED FloatPack add(int /*turn*/, FloatPack a, FloatPack b, FloatPack sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
};
#endif

/// Two bfloat16, the earlier in the low half.
template <class Bfloat16>
struct PairedWords : Bfloat16 {
  using S = Simd<float>;
  static constexpr int kValues = 2;

  static PULLBACK_SHARED void along(const float* from, int64_t depth, float* to) {
    const auto narrow = [=](int64_t k, auto... lanes) {
      const HalvesPack halves = Bfloat16::narrowed(S::load(from + k, lanes...));
      std::memcpy(reinterpret_cast<char*>(to) + 2 * k, &halves, sizeof halves);
    };
    int64_t k = 0;
    for (; k + S::kLanes <= depth; k += S::kLanes) narrow(k);
    if (k < depth + depth % 2) narrow(k, depth - k);  // Zeros fill the last word.
  }
  template <class... Lanes>
  static PULLBACK_SHARED FloatPack across(const float* from, int64_t pitch, int64_t depth, Lanes... lanes) {
    const BitsPack later = depth > 1 ? Bfloat16::rounded(S::load(from + pitch, lanes...)) : BitsPack{};
    return floats_of(later | Bfloat16::rounded(S::load(from, lanes...)) >> 16);
  }
};

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
