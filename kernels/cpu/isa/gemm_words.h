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

/// Two bfloat16, the earlier in the low half. It adds them as AVX-512's instruction does, the later first.
struct PairedWords {
  using S = Simd<float>;
  using Pack = S::Pack;
  using Bits = uint32_t __attribute__((vector_size(sizeof(Pack))));
  static constexpr int kValues = 2, kTurns = 2;

  static PULLBACK_SHARED void along(const float* from, int64_t depth, float* to) {
    using Halves = uint16_t __attribute__((vector_size(sizeof(Pack) / 2)));
    const auto narrow = [=](int64_t k, auto... lanes) {
      const auto halves = __builtin_convertvector(rounded(S::load(from + k, lanes...)) >> 16, Halves);
      std::memcpy(to + k / 2, &halves, sizeof halves);
    };
    int64_t k = 0;
    for (; k + S::kLanes <= depth; k += S::kLanes) narrow(k);
    if (k < depth) narrow(k, depth - k);
  }
  template <class... Lanes>
  static PULLBACK_SHARED Pack across(const float* from, int64_t pitch, int64_t depth, Lanes... lanes) {
    const Bits later = depth > 1 ? rounded(S::load(from + pitch, lanes...)) : Bits{};
    return reinterpret_cast<Pack>(later | rounded(S::load(from, lanes...)) >> 16);
  }
  static PULLBACK_SHARED Pack add(int turn, Pack a, Pack b, Pack sum) {
    const auto half = [=](Pack words) {
      const auto bits = reinterpret_cast<Bits>(words);
      return reinterpret_cast<Pack>(turn == 0 ? bits >> 16 << 16 : bits << 16);
    };
    return S::multiply_add(half(a), half(b), sum);
  }

 private:
  static PULLBACK_SHARED Bits rounded(Pack values) {
    return rounded_to_bfloat16(reinterpret_cast<Bits>(values));
  }
};

#ifdef __AVX512F__
/// The instruction itself. It is written out so that the rest of the set can run where it is missing.
struct NativePairedWords : PairedWords {
  static constexpr int kTurns = 1;

  static bool is_supported() { return __builtin_cpu_supports("avx512bf16"); }
  static PULLBACK_SHARED Pack add(int /*turn*/, Pack a, Pack b, Pack sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
};
#endif

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
