// One loop for each elementwise op and type, and for each pattern.
#include <pullback/kernels/cpu/isa/entry_points.h>
#include <pullback/kernels/cpu/isa/simd.h>
#include <pullback/kernels/cpu/patterns.h>

namespace pullback::kernels::cpu::PULLBACK_ISA {
namespace {

/// Compilers vectorise bytes well and bools badly.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// Float results come from packs, the tail's too, so a value never depends on its position.
template <class F, class T>
[[gnu::flatten]] void packed_loop(const void* left, const void* right, const void*, void* result,
                                  int64_t count, unsigned uniform) {
  using S = Simd<T>;
  const auto* a = static_cast<const T*>(left);
  const auto* b = static_cast<const T*>(right);
  auto* out = static_cast<T*>(result);
  const auto run = [=](auto read_a, auto read_b) {
    int64_t i = 0;
#pragma GCC unroll 2
    for (; i + S::kLanes <= count; i += S::kLanes)
      S::store(out + i, F::template apply<S>(read_a(i), read_b(i)));
    const int64_t rest = count - i;
    if (rest > 0) S::store(out + i, F::template apply<S>(read_a(i, rest), read_b(i, rest)), rest);
  };
  const auto each = [](const T* data) {
    return [data](int64_t i, auto... lanes) { return S::load(data + i, lanes...); };
  };
  const auto same = [](T value) { return [pack = S::splat(value)](auto...) { return pack; }; };
  if constexpr (F::kArity == 1) {
    if (count == 1) return void(*out = S::lane(F::template apply<S>(S::splat(*a)), 0));
    uniform == 0 ? run(each(a), same(0)) : run(same(*a), same(0));
  } else if (uniform < 2) {
    uniform == 0 ? run(each(a), each(b)) : run(same(*a), each(b));
  } else {
    uniform == 2 ? run(each(a), same(*b)) : run(same(*a), same(*b));
  }
}

constexpr bool has_packs(ElementOp op) { return op != ElementOp::remainder && op != ElementOp::floor_divide; }

/// Whether an op's scalar form gives the same bits as its packs.
constexpr bool is_exact(ElementOp op) {
  using enum ElementOp;
  return op == negative || op == abs || op == sqrt || op == flush_tiny || op == add || op == subtract ||
         op == multiply || op == divide || op == pow || op == maximum || op == minimum;
}

/// A few values skip the partial pack, because a load has to wait for its store to reach the cache.
template <class F, class T, int count>
void short_loop(const void* left, const void* right, const void*, void* result, int64_t, unsigned uniform) {
  const auto *a = static_cast<const T*>(left), *b = static_cast<const T*>(F::kArity == 2 ? right : left);
  const auto run = [=](int a_step, int b_step) PULLBACK_INLINED {
    T values[count];
    for (int i = 0; i < count; ++i)
      values[i] = static_cast<T>(F::template apply<ScalarMath<T>>(a[i * a_step], b[i * b_step]));
    std::memcpy(result, values, sizeof values);
  };
  if (count == 1 || uniform == 0) return run(1, 1);
  uniform == 2 ? run(1, 0) : uniform == 1 && F::kArity == 2 ? run(0, 1) : run(0, 0);
}

constexpr int64_t kChunk = 64;

/// An operand of a plain loop. A uniform one is repeated over a chunk, so that one loop serves both kinds.
template <class T>
class Stream {
 public:
  PULLBACK_SHARED Stream(const void* data, bool uniform, int64_t count)
      : data_(static_cast<const T*>(data)), mask_(uniform ? 0 : -1) {
    if (!uniform || count < kChunk) return;
    const T value = *data_;
    for (T& element : repeated_) element = value;
    data_ = repeated_;
  }
  PULLBACK_SHARED const T* from(int64_t position) const { return data_ + (position & mask_); }

 private:
  const T* data_;
  int64_t mask_;
  alignas(64) T repeated_[kChunk];
};

/// For exact ops that mix types or work on integers, which the compiler vectorises by itself.
template <class Out, class F, class... Streams>
PULLBACK_SHARED void plain_loop(void* result, int64_t count, F f, const Streams&... streams) {
  auto* out = static_cast<Out*>(result);
  int64_t i = 0;
  for (; i + kChunk <= count; i += kChunk) {
    Out chunk[kChunk];  // Rules out overlap, which would need a check.
    for (int64_t j = 0; j < kChunk; ++j) chunk[j] = f(streams.from(i)[j]...);
    std::memcpy(out + i, chunk, sizeof chunk);
  }
  for (; i < count; ++i) out[i] = f(*streams.from(i)...);
}

template <class F, class T>
void scalar_loop(const void* a, const void* b, const void*, void* out, int64_t count, unsigned uniform) {
  using Out = std::conditional_t<F::kYields == Yields::boolean, Stored<bool>, T>;
  const auto f = [](auto... values) { return static_cast<Out>(F::template apply<ScalarMath<T>>(values...)); };
  const Stream<T> first(a, (uniform & 1) != 0, count);
  if constexpr (F::kArity == 1) {
    plain_loop<Out>(out, count, f, first);
  } else {
    plain_loop<Out>(out, count, f, first, Stream<T>(b, (uniform & 2) != 0, count));
  }
}

template <class From, class To>
void cast(const void* a, const void*, const void*, void* out, int64_t count, unsigned uniform) {
  const auto f = [](Stored<From> value) -> Stored<To> { return convert<To>(value); };
  plain_loop<Stored<To>>(out, count, f, Stream<Stored<From>>(a, uniform != 0, count));
}

template <class T>
void where(const void* condition, const void* a, const void* b, void* out, int64_t count, unsigned uniform) {
  const auto f = [](Stored<bool> chosen, T yes, T no) { return chosen != 0 ? yes : no; };
  plain_loop<T>(out, count, f, Stream<Stored<bool>>(condition, (uniform & 1) != 0, count),
                Stream<T>(a, (uniform & 2) != 0, count), Stream<T>(b, (uniform & 4) != 0, count));
}

class PatternOperands {
 public:
  using S = Simd<float>;

  PULLBACK_SHARED explicit PatternOperands(const void* const* slots) {
    for (int slot = 0; slot < pattern::kSlots; ++slot) {
      data_[slot] = static_cast<const float*>(slots[slot]);
      if (slot >= pattern::kVarying) splats_[slot] = S::splat(*data_[slot]);
    }
  }

  template <int slot, class... Lanes>
  PULLBACK_SHARED S::Pack value(pattern::Varying<slot>, int64_t at, Lanes... lanes) const {
    return S::load(data_[slot] + at, lanes...);
  }
  template <int slot, class... Lanes>
  PULLBACK_SHARED S::Pack value(pattern::Uniform<slot>, int64_t, Lanes...) const {
    return splats_[slot];
  }
  template <ElementOp op, class... Parts, class... Lanes>
  PULLBACK_SHARED S::Pack value(pattern::Apply<op, Parts...>, int64_t at, Lanes... lanes) const {
    return S::apply<op>(value(Parts(), at, lanes...)...);
  }

 private:
  const float* data_[pattern::kSlots]{};
  S::Pack splats_[pattern::kSlots]{};
};

template <class Pattern>
[[gnu::flatten]] void say(const void* const* slots, void* result, int64_t count) {
  using S = Simd<float>;
  const PatternOperands operands(slots);
  auto* out = static_cast<float*>(result);
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + S::kLanes <= count; i += S::kLanes) S::store(out + i, operands.value(Pattern(), i));
  if (i < count) S::store(out + i, operands.value(Pattern(), i, count - i), count - i);
}

template <class... Patterns>
PatternLoop loop_among(const std::tuple<Patterns...>*, size_t number) {
  static constexpr PatternLoop kLoops[] = {say<Patterns>...};
  return kLoops[number];
}

}  // namespace

Loop formula_loop(ElementOp op, DType operands, int64_t count) {
  return with_formula(op, [=]<class F>(F) {
    return with_type(operands, [=]<class T>(T) -> Loop {
      if constexpr (!contains(F::kDomain, dtype_of<T>)) {
        return nullptr;
      } else {
        if constexpr (is_exact(F::kOp) && !std::is_same_v<T, bool>) {
          if (count == 1) return short_loop<F, T, 1>;
          if (count == 2) return short_loop<F, T, 2>;
          if (count == 4) return short_loop<F, T, 4>;
        }
        if constexpr (std::is_floating_point_v<T> && F::kYields == Yields::same && has_packs(F::kOp)) {
          return packed_loop<F, T>;
        } else {
          return scalar_loop<F, Stored<T>>;
        }
      }
    });
  });
}

Loop cast_loop(DType from, DType to) {
  return with_type(from, [to]<class From>(From) {
    return with_type(to, []<class To>(To) -> Loop { return cast<From, To>; });
  });
}

Loop where_loop(DType branches) {
  return with_type(branches, []<class T>(T) -> Loop { return where<Stored<T>>; });
}

PatternLoop pattern_loop(size_t number) {
  return loop_among(static_cast<const pattern::All*>(nullptr), number);
}

void transpose(DType dtype, const void* in, int64_t pitch, void* out, int64_t rows, int64_t columns) {
  const auto run = [=]<class T>(T) {
    transpose_block(static_cast<const T*>(in), pitch, static_cast<T*>(out), rows, rows, columns);
  };
  dtype == DType::float32 ? run(float{}) : run(double{});
}

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
