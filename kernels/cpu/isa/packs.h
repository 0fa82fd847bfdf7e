#pragma once

#include <cstring>
#include <limits>

#include <Eigen/Core>

#include <pullback/kernels/elementwise.h>
#include <pullback/kernels/scalar_math.h>

namespace pullback::kernels::cpu::PULLBACK_ISA {

namespace packet = Eigen::internal;

template <class Pack, int lanes>
PULLBACK_SHARED void transpose_square(packet::PacketBlock<Pack, lanes>& square) {
  packet::ptranspose(square);
}

#ifdef __AVX512F__
/// Four perfect shuffles, in half the instructions of Eigen's.
PULLBACK_SHARED void transpose_square(packet::PacketBlock<__m512, 16>& square) {
  const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
  for (int round = 0; round < 4; ++round) {
    const auto before = square;
    for (int i = 0; i < 16; ++i)
      square.packet[i] =
          _mm512_permutex2var_ps(before.packet[i / 2], i % 2 == 0 ? low : high, before.packet[i / 2 + 8]);
  }
}
#endif

/// A thin wrapper of Eigen's packets, which mends their results at infinities, NaN and denormals. Packs are
/// the compiler's vector types, so arithmetic, comparisons and `?:` work on them as on numbers.
template <class T>
struct Simd {
  using Pack = typename packet::packet_traits<T>::type;
  static constexpr int kLanes = packet::packet_traits<T>::size;
  static constexpr bool kSingle = std::is_same_v<T, float>;
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();

  static PULLBACK_SHARED Pack splat(T value) { return packet::pset1<Pack>(value); }
  static PULLBACK_SHARED T lane(Pack a, int number) { return a[number]; }
  static PULLBACK_SHARED Pack load(const T* from) { return packet::ploadu<Pack>(from); }
  static PULLBACK_SHARED void store(T* to, Pack value) { packet::pstoreu(to, value); }
  static PULLBACK_SHARED Pack multiply_add(Pack a, Pack b, Pack c) { return packet::pmadd(a, b, c); }
  static PULLBACK_SHARED T sum(Pack a) { return packet::predux(a); }

  /// Reads the first `count` lanes, and nothing beyond them. The others are 0.
  static PULLBACK_SHARED Pack load(const T* from, int64_t count) {
#if defined(__AVX512F__)
    if constexpr (kSingle) return _mm512_maskz_loadu_ps((1U << count) - 1, from);
    if constexpr (!kSingle) return _mm512_maskz_loadu_pd((1U << count) - 1, from);
#elif defined(__AVX2__)
    const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count * sizeof(T) / 4)),
                                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    if constexpr (kSingle) return _mm256_maskload_ps(from, mask);
    if constexpr (!kSingle) return _mm256_maskload_pd(from, mask);
#else
    Pack value{};
    for (int lane = 0; lane < kLanes; ++lane) value[lane] = lane < count ? from[lane] : T{};
    return value;
#endif
  }

  /// Writes the first `count` lanes, which are fewer than all.
  static PULLBACK_SHARED void store(T* to, Pack value, int64_t count) {
#if defined(__AVX512F__)
    if constexpr (kSingle) _mm512_mask_storeu_ps(to, (1U << count) - 1, value);
    if constexpr (!kSingle) _mm512_mask_storeu_pd(to, (1U << count) - 1, value);
#else
    // AVX2 has a masked store, but AMD's processors run it as microcode.
    T lanes[kLanes];
    store(lanes, value);
    int done = 0;
    for (int piece = kLanes / 2; piece > 0; piece /= 2) {
      if ((count & piece) == 0) continue;
      std::memcpy(to + done, lanes + done, piece * sizeof(T));
      done += piece;
    }
#endif
  }

  static PULLBACK_SHARED auto is_nan(Pack a) { return a != a; }  // NOLINT(misc-redundant-expression)
  static PULLBACK_SHARED Pack smallest_normal() { return splat(ScalarMath<T>::smallest_normal()); }
  static PULLBACK_SHARED Pack abs(Pack a) { return packet::pabs(a); }
  static PULLBACK_SHARED Pack pow(Pack a, Pack b) {
    for (int lane = 0; lane < kLanes; ++lane) a[lane] = ScalarMath<T>::pow(a[lane], b[lane]);
    return a;
  }

  static PULLBACK_SHARED Pack floor(Pack a) {
    return by_lane(a, [](T x) { return ScalarMath<T>::floor(x); });
  }

  /// The processor's own root. Eigen's estimates it, and is wrong at infinity and for denormals.
  static PULLBACK_SHARED Pack sqrt(Pack a) {
    return by_lane(a, [](T x) { return ScalarMath<T>::sqrt(x); });
  }

  /// Results too small to be normal are 0.
  static PULLBACK_SHARED Pack exp(Pack a) {
    const auto vanishes = a < splat(static_cast<T>(kSingle ? -87.33654 : -708.3964185322641));
    const auto overflows = a > splat(static_cast<T>(kSingle ? 88.72283 : 709.782712893384));
    const Pack inside = vanishes ? Pack{} : a;
    Pack result;
    if constexpr (kSingle) {
      result = packet::pexp_float(inside);  // Eigen's own for AVX-512 overflows early, and is less accurate.
    } else {
      // Eigen's range ends just short of the largest result.
      const auto lowered = inside > splat(709);
      result =
          packet::pexp<Pack>(lowered ? inside - 1 : inside) * (lowered ? splat(2.718281828459045) : splat(1));
    }
    return is_nan(a) ? a : vanishes ? Pack{} : overflows ? splat(kInfinity) : result;
  }

  static PULLBACK_SHARED Pack log(Pack a) {
    const auto denormal = a < smallest_normal();
    const Pack shift = denormal ? splat(static_cast<T>(64 * 0.693147180559945309417)) : Pack{};
    return packet::plog<Pack>(denormal ? a * static_cast<T>(0x1p64) : a) - shift;
  }

  /// Scales log(1 + a) by the share of `a` that survived the rounding of the sum.
  static PULLBACK_SHARED Pack log1p(Pack a) {
    const Pack rounded = a + T{1};
    return ((rounded == T{1}) | (rounded == kInfinity)) ? a : log(rounded) * (a / (rounded - T{1}));
  }

  static PULLBACK_SHARED Pack tanh(Pack a) {
    Pack one[] = {a};
    tanh_of_each(one);
    return one[0];
  }

  /// One pack's chain of ops is too long for a core to overlap enough of them by itself.
  static PULLBACK_SHARED void tanh_in_place(T* values, int64_t count) {
    constexpr int kTogether = kLanes == 16 ? 4 : 2;  // More would not fit in the registers.
    int64_t at = 0;
    for (; at + kTogether * kLanes <= count; at += kTogether * kLanes) {
      Pack packs[kTogether];
      for (int i = 0; i < kTogether; ++i) packs[i] = load(values + at + i * kLanes);
      tanh_of_each(packs);
      for (int i = 0; i < kTogether; ++i) store(values + at + i * kLanes, packs[i]);
    }
    for (; at + kLanes <= count; at += kLanes) store(values + at, tanh(load(values + at)));
    if (at < count) store(values + at, tanh(load(values + at, count - at)), count - at);
  }

  // Eigen has these two for float32 only.
  static PULLBACK_SHARED Pack sin(Pack a) {
    if constexpr (kSingle) return packet::psin<Pack>(a);
    return by_lane(a, [](T x) { return ScalarMath<T>::sin(x); });
  }
  static PULLBACK_SHARED Pack cos(Pack a) {
    if constexpr (kSingle) return packet::pcos<Pack>(a);
    return by_lane(a, [](T x) { return ScalarMath<T>::cos(x); });
  }

  template <ElementOp op>
  static PULLBACK_SHARED Pack apply(Pack a, Pack b = Pack{}) {
    return Formula<op>::template apply<Simd>(a, b);
  }

  /// Transposes a square of `kLanes` rows.
  static PULLBACK_SHARED void transpose(const T* in, int64_t in_pitch, T* out, int64_t out_pitch) {
    packet::PacketBlock<Pack, kLanes> square;
    for (int i = 0; i < kLanes; ++i) square.packet[i] = load(in + i * in_pitch);
    transpose_square(square);
    for (int i = 0; i < kLanes; ++i) store(out + i * out_pitch, square.packet[i]);
  }

 private:
#ifdef EIGEN_VECTORIZE_FMA
  static constexpr bool kFuses = true;
#else
  static constexpr bool kFuses = false;
#endif

  /// In float32, the ratio of degrees 9 and 8 with the least relative error up to 8. Rounding leaves it
  /// within 7 ulps. The input is clamped where the result first rounds to 1, and a NaN passes through the
  /// clamp.
  template <int count>
  static PULLBACK_SHARED void tanh_of_each(Pack (&x)[count]) {
    if constexpr (kSingle) {
      constexpr float kAbove[] = {1.52923736e-8F, 2.19390658e-5F, 3.57430987e-3F, 0.13446793F, 1};
      constexpr float kBelow[] = {8.54766029e-7F, 3.41571314e-4F, 2.61747912e-2F, 0.467801213F, 1};
      const Pack limit = splat(kFuses ? 8.08343601F : 7.99939346F);
      Pack square[count], above[count], below[count];
      for (int i = 0; i < count; ++i) {
        x[i] = packet::pmax(packet::pmin(x[i], limit), -limit);
        square[i] = x[i] * x[i], above[i] = splat(kAbove[0]), below[i] = splat(kBelow[0]);
      }
      for (int term = 1; term < 5; ++term) {
        for (int i = 0; i < count; ++i) {
          above[i] = multiply_add(above[i], square[i], splat(kAbove[term]));
          below[i] = multiply_add(below[i], square[i], splat(kBelow[term]));
        }
      }
      for (int i = 0; i < count; ++i) x[i] = x[i] * above[i] / below[i];
    } else {
      for (Pack& pack : x) pack = by_lane(pack, [](T value) { return ScalarMath<T>::tanh(value); });
    }
  }

  template <class F>
  static PULLBACK_SHARED Pack by_lane(Pack a, F f) {
    T lanes[kLanes];
    store(lanes, a);
    for (T& lane : lanes) lane = f(lane);
    return load(lanes);
  }
};

using BitsPack [[gnu::vector_size(sizeof(Simd<float>::Pack))]] = uint32_t;
using HalvesPack [[gnu::vector_size(sizeof(BitsPack) / 2)]] = uint16_t;

PULLBACK_SHARED HalvesPack low_halves(BitsPack bits) { return __builtin_convertvector(bits, HalvesPack); }

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
