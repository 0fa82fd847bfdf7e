#pragma once

#include <tuple>

#include <pullback/kernels/kernel.h>

// A pattern is a run of float32 ops that is common enough to have a loop of its own, which keeps its
// intermediate values in registers. Each op rounds as it would alone, so a pattern changes no bit.
namespace pullback::kernels::cpu::pattern {

template <int slot>
struct Varying {};
template <int slot>
struct Uniform {};
template <ElementOp op, class... Operands>
struct Apply {};

// These are only ever named in `decltype`, which turns a formula into a type.
// clang-format off
template <class A, class B> Apply<ElementOp::add, A, B> operator+(A, B);
template <class A, class B> Apply<ElementOp::subtract, A, B> operator-(A, B);
template <class A, class B> Apply<ElementOp::multiply, A, B> operator*(A, B);
template <class A, class B> Apply<ElementOp::divide, A, B> operator/(A, B);
template <class A> Apply<ElementOp::negative, A> operator-(A);
template <class A> Apply<ElementOp::sqrt, A> sqrt(A);
template <class A> Apply<ElementOp::flush_tiny, A> flush_tiny(A);
// clang-format on

inline constexpr int kVarying = 3, kSlots = 6;
inline constexpr Varying<0> x;
inline constexpr Varying<1> y;
inline constexpr Varying<2> z;
inline constexpr Uniform<3> p;
inline constexpr Uniform<4> q;
inline constexpr Uniform<5> r;

/// The first that fits is taken.
using All = std::tuple<decltype(x - p * y / (sqrt(z) * q + r)),    // Adam's step
                       decltype(flush_tiny(p * x + q * (y * y))),  // Its second moment
                       decltype(flush_tiny(p * x + q * y)),        // Its first
                       decltype(x + p * (y - x)),                  // A target network's blend
                       decltype((x + x + y) * (p - z * z)),        // The slope of tanh, at second order
                       decltype(-(x * y) * z),                     // Its x
                       decltype(x * (p - y * y)),                  // The slope at first order
                       decltype(x - p * y)>;                       // A step of gradient descent

}  // namespace pullback::kernels::cpu::pattern

namespace pullback::kernels::cpu {

/// Whether loops are given one value of the term, for all positions.
bool is_uniform(const Term& term);

/// Where a map computes a pattern.
struct PatternUse {
  size_t pattern;  ///< Its place in `pattern::All`
  int root;        ///< The term that it computes
  std::array<int, pattern::kSlots> operands;
  uint64_t inner_terms;  ///< A bit for each term that only the root needs, and so is never stored
};

std::vector<PatternUse> find_patterns(const Map& map);

}  // namespace pullback::kernels::cpu
