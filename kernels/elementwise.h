#pragma once

#include <pullback/kernels/dtype.h>

// The one definition of each elementwise op: name, operands, accepted types, result type and formula.
// `V` is a number or a SIMD pack of them, and `M` supplies the functions for it (see scalar_math.h).
// clang-format off
#define PULLBACK_ELEMENTWISE_OPS(X)                                                       \
  X(negative,   1, number,  same,    -a)                                                  \
  X(abs,        1, number,  same,    M::abs(a))                                           \
  X(floor,      1, real,    same,    M::floor(a))                                         \
  X(sqrt,       1, real,    same,    M::sqrt(a))                                          \
  X(exp,        1, real,    same,    M::exp(a))                                           \
  X(log,        1, real,    same,    M::log(a))                                           \
  X(log1p,      1, real,    same,    M::log1p(a))                                         \
  X(tanh,       1, real,    same,    M::tanh(a))                                          \
  X(sin,        1, real,    same,    M::sin(a))                                           \
  X(cos,        1, real,    same,    M::cos(a))                                           \
  X(relu,       1, real,    same,    a <= V{} ? V{} : a)                                  \
  X(flush_tiny, 1, real,    same,    M::abs(a) < M::smallest_normal() ? V{} : a)          \
  X(add,        2, number,  same,    a + b)                                               \
  X(subtract,   2, number,  same,    a - b)                                               \
  X(multiply,   2, number,  same,    a * b)                                               \
  X(divide,     2, real,    same,    a / b)                                               \
  X(pow,        2, real,    same,    M::pow(a, b))                                        \
  X(remainder,  2, number,  same,    M::remainder(a, b))                                  \
  X(floor_divide, 2, number, same,   M::floor_divide(a, b))                               \
  X(maximum,    2, any,     same,    ((a > b) | M::is_nan(a)) ? a : b)                    \
  X(minimum,    2, any,     same,    ((a < b) | M::is_nan(a)) ? a : b)                    \
  X(less,       2, any,     boolean, a < b)                                               \
  X(less_equal, 2, any,     boolean, a <= b)                                              \
  X(equal,      2, any,     boolean, a == b)
// clang-format on

namespace pullback::kernels {

enum class ElementOp : std::uint8_t {
#define PULLBACK_ROW(name, ...) name,
  PULLBACK_ELEMENTWISE_OPS(PULLBACK_ROW)
#undef PULLBACK_ROW
};

enum class Domain : std::uint8_t { real, number, any };
enum class Yields : std::uint8_t { same, boolean };

PULLBACK_SHARED constexpr bool contains(Domain domain, DType dtype) {
  return domain == Domain::any || is_float(dtype) || (is_integer(dtype) && domain == Domain::number);
}

struct ElementOpInfo {
  const char* name;
  int arity;
  Domain domain;
  Yields yields;
};

inline constexpr ElementOpInfo kElementOps[] = {
#define PULLBACK_ROW(name, arity, domain, yields, formula) {#name, arity, Domain::domain, Yields::yields},
    PULLBACK_ELEMENTWISE_OPS(PULLBACK_ROW)
#undef PULLBACK_ROW
};

constexpr const ElementOpInfo& info(ElementOp op) { return kElementOps[static_cast<int>(op)]; }

template <ElementOp op>
struct Formula;

#define PULLBACK_ROW(name, arity, domain, yields, formula)               \
  template <>                                                            \
  struct Formula<ElementOp::name> {                                      \
    static constexpr ElementOp kOp = ElementOp::name;                    \
    static constexpr int kArity = arity;                                 \
    static constexpr Domain kDomain = Domain::domain;                    \
    static constexpr Yields kYields = Yields::yields;                    \
    template <class M, class V>                                          \
    static PULLBACK_SHARED auto apply(V a, [[maybe_unused]] V b = V{}) { \
      return formula;                                                    \
    }                                                                    \
  };
PULLBACK_ELEMENTWISE_OPS(PULLBACK_ROW)
#undef PULLBACK_ROW

/// Calls `f` with the `Formula` of an op that is known only at run time.
PULLBACK_CALLS_EITHER_SIDE
template <class F>
PULLBACK_SHARED auto with_formula(ElementOp op, F&& f) {
  switch (op) {
#define PULLBACK_ROW(name, ...) \
  case ElementOp::name: return f(Formula<ElementOp::name>{});
    PULLBACK_ELEMENTWISE_OPS(PULLBACK_ROW)
#undef PULLBACK_ROW
  }
  PULLBACK_UNREACHABLE();
}

}  // namespace pullback::kernels
