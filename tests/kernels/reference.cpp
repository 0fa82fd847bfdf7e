#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include <pullback/kernels/philox.h>
#include <pullback/tests/kernels/reference.h>

namespace pullback::test {
namespace {

using namespace kernels;  // NOLINT(google-build-using-namespace)

static_assert(std::numeric_limits<Wide>::digits >= 64);

/// Integers wrap round. Floats are rounded once, which going through `Wide` would not ensure.
template <class F>
Wide arithmetic(DType dtype, Wide a, Wide b, F f) {
  if (dtype == DType::float32) return f(static_cast<float>(a), static_cast<float>(b));
  if (dtype == DType::float64) return f(static_cast<double>(a), static_cast<double>(b));
  const auto bits = [](Wide value) { return static_cast<uint64_t>(static_cast<int64_t>(value)); };
  const auto result = static_cast<int64_t>(f(bits(a), bits(b)));
  return dtype == DType::int32 ? static_cast<int32_t>(result) : result;
}

Wide larger(Wide a, Wide b) { return std::isnan(a) || a > b ? a : b; }

bool have_opposite_signs(Wide a, Wide b) { return (a < 0 && b > 0) || (a > 0 && b < 0); }

Wide remainder(DType dtype, Wide a, Wide b) {
  if (!is_float(dtype)) return b == 0 ? 0 : rounded(dtype, std::fmod(std::fmod(a, b) + b, b));
  const Wide rest = std::fmod(a, b);  // It is exact.
  return have_opposite_signs(rest, b) ? arithmetic(dtype, rest, b, std::plus()) : std::copysign(rest, b);
}

Wide floored_quotient(DType dtype, Wide a, Wide b) {
  if (b == 0) return is_float(dtype) ? a / b : 0;
  const Wide rest = std::fmod(a, b);
  const Wide whole = std::round((a - rest) / b) - (have_opposite_signs(rest, b) ? 1 : 0);
  if (!is_float(dtype)) return b == -1 ? arithmetic(dtype, 0, a, std::minus()) : rounded(dtype, whole);
  return whole == 0 ? std::copysign(0, a / b) : rounded(dtype, whole);
}

Wide formula(ElementOp op, DType dtype, Wide a, Wide b) {
  const Wide smallest_normal = dtype == DType::float32 ? 0x1p-126 : 0x1p-1022;
  switch (op) {
    case ElementOp::negative: return is_float(dtype) ? -a : arithmetic(dtype, 0, a, std::minus());
    case ElementOp::abs: return std::signbit(a) ? formula(ElementOp::negative, dtype, a, b) : a;
    case ElementOp::floor: return std::floor(a);
    case ElementOp::sqrt: return arithmetic(dtype, a, b, [](auto x, auto) { return std::sqrt(x); });
    case ElementOp::exp: return std::exp(a) < smallest_normal ? 0 : rounded(dtype, std::exp(a));
    case ElementOp::log: return rounded(dtype, std::log(a));
    case ElementOp::log1p: return rounded(dtype, std::log1p(a));
    case ElementOp::tanh: return rounded(dtype, std::tanh(a));
    case ElementOp::sin: return rounded(dtype, std::sin(a));
    case ElementOp::cos: return rounded(dtype, std::cos(a));
    case ElementOp::relu: return larger(a, 0);
    case ElementOp::flush_tiny: return std::abs(a) < smallest_normal ? 0 : a;
    case ElementOp::add: return arithmetic(dtype, a, b, std::plus());
    case ElementOp::subtract: return arithmetic(dtype, a, b, std::minus());
    case ElementOp::multiply: return arithmetic(dtype, a, b, std::multiplies());
    case ElementOp::divide: return arithmetic(dtype, a, b, std::divides());
    case ElementOp::pow:  // glibc's long double pow is wrong at (-inf, -2^63).
      return rounded(dtype, std::pow(static_cast<double>(a), static_cast<double>(b)));
    case ElementOp::remainder: return remainder(dtype, a, b);
    case ElementOp::floor_divide: return floored_quotient(dtype, a, b);
    case ElementOp::maximum: return larger(a, b);
    case ElementOp::minimum: return -larger(-a, -b);
    case ElementOp::less: return a < b ? 1 : 0;
    case ElementOp::less_equal: return a <= b ? 1 : 0;
    case ElementOp::equal: return a == b ? 1 : 0;
  }
  std::abort();
}

/// Between integer types a cast wraps round, as in NumPy.
Wide converted(DType from, DType to, Wide value) {
  return is_integer(from) && is_integer(to) ? arithmetic(to, value, 0, std::plus()) : rounded(to, value);
}

int64_t offset_of(const Layout& layout, int64_t position) {
  int64_t offset = 0;
  for (size_t i = layout.axes().size(); i-- > 0;) {
    const Axis& axis = layout.axes()[i];
    offset += position % axis.extent * axis.stride;
    position /= axis.extent;
  }
  return offset;
}

bool plain(const Map& map, Arrays& arrays) {
  std::vector<Wide> values(map.terms.size());
  for (int64_t position = 0; position < map.count; ++position) {
    for (size_t i = 0; i < values.size(); ++i) {
      const Term& term = map.terms[i];
      const auto [a, b, c] = term.operands;
      switch (term.kind) {
        case Term::Kind::load:
          values[i] = arrays[term.input].values.at(offset_of(term.layout, position));
          break;
        case Term::Kind::literal:
          values[i] = with_type(term.dtype, [&](auto value) -> Wide {
            std::memcpy(&value, &term.bits, sizeof value);
            return value;
          });
          break;
        case Term::Kind::formula:
          values[i] = formula(term.op, map.terms[a].dtype, values[a], b < 0 ? 0 : values[b]);
          break;
        case Term::Kind::cast: values[i] = converted(map.terms[a].dtype, term.dtype, values[a]); break;
        case Term::Kind::where: values[i] = values[a] != 0 ? values[b] : values[c];
      }
    }
    for (size_t i = 0; i < map.stores.size(); ++i)
      arrays[map.inputs + i].values[position] = values[map.stores[i]];
  }
  return true;
}

Wide finished(Gemm::Finish finish, Wide sum, Wide saved) {
  switch (finish) {
    case Gemm::Finish::relu: return larger(sum, 0);
    case Gemm::Finish::tanh: return std::tanh(sum);
    case Gemm::Finish::relu_slope: return saved == 0 ? 0 : sum;
    case Gemm::Finish::tanh_slope: return sum * (1 - saved * saved);
    default: return sum;
  }
}

/// Eight significant bits, with ties to even, and float32's range without its denormals.
Wide as_bfloat16(Wide value) {
  if (std::abs(value) < 0x1p-126) return 0;
  int exponent = 0;
  const Wide fraction = std::frexp(value, &exponent);
  return static_cast<float>(std::ldexp(std::nearbyint(256 * fraction), exponent - 8));
}

bool plain(const Gemm& gemm, Arrays& arrays) {
  std::array operands{arrays[0].values, arrays[1].values};
  for (std::vector<Wide>& operand : operands) {
    if (gemm.precision == Precision::bfloat16) std::ranges::transform(operand, operand.begin(), as_bfloat16);
  }
  const auto is_in = [](Interval own, int64_t i) { return i >= own.first && i - own.first < own.count; };
  const int64_t m = gemm.m, n = gemm.n, k = gemm.k;
  for (int64_t at = 0; at < gemm.batch * m * n; ++at) {
    const int64_t matrix = at / (m * n), row = at / n % m, column = at % n;
    if (!is_in(gemm.rows, row) || !is_in(gemm.columns, column)) continue;
    const Wide *a = operands[0].data() + matrix * m * k, *b = operands[1].data() + matrix * k * n;
    Wide& c = arrays.back().values[at];
    Wide sum = gemm.resume ? c : 0;
    for (int64_t i = 0; i < k; ++i) {
      sum += a[gemm.transpose_a ? i * m + row : row * k + i] *
             b[gemm.transpose_b ? column * k + i : i * n + column];
    }
    if (gemm.addend != Gemm::Addend::none)
      sum += arrays[2].values[gemm.addend == Gemm::Addend::row ? column : at];
    c = rounded(gemm.dtype, finished(gemm.finish, sum, gemm.reads_saved() ? arrays.end()[-2].values[at] : 0));
  }
  return true;
}

bool plain(const Reduce& reduce, Arrays& arrays) {
  const auto [outer, length, inner] = reduce.view;
  const bool sums = reduce.kind == Reduce::Kind::sum;
  for (int64_t at = 0; at < outer * inner; ++at) {
    Wide& out = arrays[1].values[at];
    if (!reduce.resume) out = sums ? 0 : -INFINITY;
    for (int64_t i = 0; i < length; ++i) {
      const Wide next = arrays[0].values[(at / inner * length + i) * inner + at % inner];
      out = sums ? out + next : larger(out, next);
    }
    out = rounded(reduce.dtype, out);
  }
  return true;
}

bool plain(const Indexed& indexed, Arrays& arrays) {
  const auto [outer, length, inner] = indexed.view;
  std::vector<Wide>& out = arrays.back().values;
  if (indexed.kind == Indexed::Kind::scatter_add) std::ranges::fill(out, 0);
  if (indexed.kind == Indexed::Kind::put) out = arrays[0].values;
  for (int64_t moved = 0; moved < outer * indexed.count * inner; ++moved) {
    const auto index = static_cast<int64_t>(arrays[1].values[moved / inner % indexed.count]);
    if (index < -length || index >= length) return false;
    const int64_t at =
        (moved / inner / indexed.count * length + (index + length) % length) * inner + moved % inner;
    switch (indexed.kind) {
      case Indexed::Kind::take: out[moved] = arrays[0].values[at]; break;
      case Indexed::Kind::scatter_add: out[at] += arrays[0].values[moved]; break;
      case Indexed::Kind::put: out[at] = arrays[2].values[moved];
    }
  }
  return true;
}

bool plain(const Concatenate& concatenate, Arrays& arrays) {
  auto out = arrays.back().values.begin();
  for (int64_t row = 0; row < concatenate.rows; ++row) {
    for (size_t part = 0; part < concatenate.row_bytes.size(); ++part) {
      const int64_t width = concatenate.row_bytes[part] / size_of(arrays[part].dtype);
      for (int64_t i = 0; i < width; ++i) *out++ = arrays[part].values[row * width + i];
    }
  }
  return true;
}

bool plain(const Scan& scan, Arrays& arrays) {
  for (int64_t column = 0; column < scan.width; ++column) {
    Wide carried = 0;
    for (int64_t step = 0; step < scan.length; ++step) {
      const int64_t at = (scan.reverse ? scan.length - 1 - step : step) * scan.width + column;
      const Wide x = arrays[0].values[at],
                 kept = formula(ElementOp::multiply, scan.dtype, arrays[1].values[at], carried);
      arrays[2].values[at] = carried = step == 0 ? x : formula(ElementOp::add, scan.dtype, x, kept);
    }
  }
  return true;
}

/// Philox and the permutation are taken as given here. Known answers and statistics test those.
bool plain(const Random& random, Arrays& arrays) {
  const auto key = static_cast<int64_t>(arrays[0].values[0]),
             draw = static_cast<int64_t>(arrays[0].values[1]);
  const Permutation order(key, draw, random.count);
  for (int64_t i = 0; i < random.count; ++i) {
    Wide& out = arrays[1].values[i];
    const int64_t word = i * size_of(random.dtype) / 4;
    const RandomBlock block = philox(key, draw, word / 4);
    const uint64_t low = block.word[word % 4], both = low + (uint64_t{block.word[word % 4 | 1]} << 32);
    if (random.kind == Random::Kind::permutation) {
      out = order.settle(order.scramble(i));
    } else if (random.dtype == DType::int64) {
      out = both >> 1;
    } else {
      out = random.dtype == DType::float32 ? ((low >> 9) + 0.5L) / 0x1p23 : ((both >> 12) + 0.5L) / 0x1p52;
    }
  }
  return true;
}

// These are tested by multiplying their results back, in tests/engine/matrices_test.cpp.
bool plain(const Cholesky&, Arrays&) { std::abort(); }
bool plain(const SolveTriangular&, Arrays&) { std::abort(); }

bool plain(const External&, Arrays&) { std::abort(); }  // Each comes with tests of its own.
bool plain(const kernels::IndexedGemm&, Arrays&) { std::abort(); }
bool plain(const kernels::Fused&, Arrays&) { std::abort(); }

bool plain(const CheckFinite&, Arrays& arrays) {
  return std::ranges::all_of(arrays[0].values, [](Wide value) { return std::isfinite(value); });
}

}  // namespace

Wide rounded(DType dtype, Wide value) {
  return with_type(dtype, [&]<class T>(T) -> Wide {
    using Limits = std::numeric_limits<T>;
    if (!is_integer(dtype)) return static_cast<T>(value);
    return std::isnan(value) ? 0 : static_cast<T>(std::clamp<Wide>(value, Limits::lowest(), Limits::max()));
  });
}

bool run_reference(const Kernel& kernel, Arrays& arrays) {
  return std::visit([&](const auto& description) { return plain(description, arrays); }, kernel);
}

}  // namespace pullback::test
