#include <cstring>
#include <deque>
#include <iomanip>

#include <pullback/engine/backend/backend.h>
#include <pullback/tests/kernels/harness.h>

namespace pullback::test {
namespace {

class GuardedArray {
 public:
  GuardedArray(const Array& array, bool is_aligned)
      : margin_((is_aligned ? 64 : 67) * size_of(array.dtype)),
        buffer_(device(), 2 * margin_ + array.values.size() * size_of(array.dtype)) {
    std::string bytes(buffer_.bytes(), kSentinel);
    with_type(array.dtype, [&]<class T>(T) {
      T* next = reinterpret_cast<T*>(bytes.data() + margin_);
      for (const Wide value : array.values) *next++ = static_cast<T>(value);
    });
    device().backend().upload(buffer_.data(), bytes.data(), bytes.size());
  }

  void* data() const { return buffer_.data() + margin_; }

  void read_into(Array& array) const {
    std::string bytes(buffer_.bytes(), 0);
    device().backend().download(bytes.data(), buffer_.data(), bytes.size());
    const std::string sentinels(margin_, kSentinel);
    EXPECT_TRUE(bytes.starts_with(sentinels) && bytes.ends_with(sentinels))
        << "a kernel wrote outside an array";
    with_type(array.dtype, [&]<class T>(T) {
      const T* next = reinterpret_cast<const T*>(bytes.data() + margin_);
      for (Wide& value : array.values) value = *next++;
    });
  }

 private:
  static constexpr char kSentinel = '\xFF';

  size_t margin_;
  Buffer buffer_;
};

/// The distance between neighbouring values of the type, near `value`.
Wide spacing(DType dtype, Wide value) {
  return with_type(dtype, [&]<class T>(T) -> Wide {
    using Limits = std::numeric_limits<T>;
    return std::ldexp(Wide{Limits::epsilon()}, std::ilogb(std::max<Wide>(std::abs(value), Limits::min())));
  });
}

bool launch_guarded(const kernels::Kernel& kernel, Arrays& arrays, const std::vector<int>& order,
                    bool is_aligned) {
  std::deque<GuardedArray> guarded;
  for (const Array& array : arrays) guarded.emplace_back(array, is_aligned);
  std::vector<void*> arguments(order.empty() ? arrays.size() : order.size());
  for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = guarded[order.empty() ? i : order[i]].data();
  const bool succeeded = device().backend().launch(kernel, arguments);
  for (size_t i = 0; i < arrays.size(); ++i) guarded[i].read_into(arrays[i]);
  return succeeded;
}

}  // namespace

bool launch(const kernels::Kernel& kernel, Arrays& arrays, const std::vector<int>& order) {
  if (on_host()) return launch_guarded(kernel, arrays, order, /*is_aligned=*/false);
  // A GPU has other paths for aligned arrays, which must give the same results.
  Arrays aligned = arrays;
  const bool succeeded = launch_guarded(kernel, arrays, order, /*is_aligned=*/false);
  EXPECT_EQ(launch_guarded(kernel, aligned, order, /*is_aligned=*/true), succeeded);
  for (size_t i = 0; i < arrays.size(); ++i)
    EXPECT_TRUE(within_ulps(aligned[i], arrays[i], 0)) << text(kernel);
  return succeeded;
}

testing::AssertionResult within_ulps(const Array& actual, const Array& expected, double ulps) {
  for (size_t i = 0; i < expected.values.size(); ++i) {
    const Wide is = actual.values.at(i), should = expected.values[i];
    if (is == should ? std::signbit(is) == std::signbit(should) : std::isnan(is) && std::isnan(should))
      continue;
    if (ulps > 0 && should != 0 && std::isfinite(should) &&
        std::abs(is - should) <= ulps * spacing(expected.dtype, should))
      continue;
    return testing::AssertionFailure()
           << text(std::setprecision(19), expected.dtype, " element ", i, " is ", is, ", not ", should);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult matches_reference(const kernels::Kernel& kernel, const Arrays& arrays, double ulps) {
  Arrays actual = arrays, expected = arrays;
  const bool succeeded = launch(kernel, actual);
  if (succeeded != run_reference(kernel, expected)) {
    return testing::AssertionFailure() << text(kernel, succeeded ? " should have failed" : " failed");
  }
  if (!on_host() && std::holds_alternative<kernels::Gemm>(kernel)) {
    // cuBLAS does not say which zero a sum of zeros is. Adding 0 makes both positive.
    for (Array* product : {&actual.back(), &expected.back()}) {
      for (Wide& value : product->values) value += 0;
    }
  }
  for (size_t i = 0; succeeded && i < arrays.size(); ++i) {
    if (auto verdict = within_ulps(actual[i], expected[i], ulps); !verdict) {
      verdict << text(", in argument ", i, " of ", kernel);
      return verdict;
    }
  }
  return testing::AssertionSuccess();
}

Array Sampler::whole(DType dtype, int64_t count, int64_t low, int64_t high) {
  Array array = unwritten(dtype, count);
  uint64_t state = integer(INT64_MAX);  // Philox is too slow for large arrays in an unoptimised build.
  for (Wide& value : array.values) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const auto bits = static_cast<int64_t>(state >> 33);
    value = dtype == DType::boolean ? bits % 2 : low + bits % (high - low + 1);
  }
  return array;
}

Array Sampler::between(DType dtype, int64_t count, double low, double high) {
  constexpr int64_t kSteps = 1'000'000'007;
  Array array = whole(dtype, count, 0, kSteps);
  for (Wide& value : array.values) value = rounded(dtype, low + (high - low) * value / kSteps);
  return array;
}

Array Sampler::awkward(DType dtype, int64_t count) {
  Array array = is_float(dtype) ? between(dtype, count, -9, 9) : whole(dtype, count, -9, 9);
  const std::vector<Wide> special = extremes(dtype);
  for (int64_t i = 0; i < count; i += 1 + integer(12))
    array.values[i] = special[integer(std::ssize(special))];
  return array;
}

std::vector<Wide> extremes(DType dtype) {
  return with_type(dtype, [&]<class T>(T) -> std::vector<Wide> {
    using Limits = std::numeric_limits<T>;
    if (dtype == DType::boolean) return {0, 1};
    if (is_integer(dtype)) return {0, 1, -1, 2, -7, Limits::max(), Limits::lowest()};
    std::vector<Wide> values{Limits::quiet_NaN()};
    for (const Wide size : std::initializer_list<Wide>{0, Limits::denorm_min(), Wide{Limits::min()} / 1024,
                                                       Limits::min(), 0x1p-30, 0.5, 1, 2.5, 200, 0x1p31,
                                                       0x1p63, Limits::max(), Limits::infinity()}) {
      values.insert(values.end(), {size, -size});
    }
    return values;
  });
}

Array unwritten(DType dtype, int64_t count) {
  return {dtype, std::vector<Wide>(count, rounded(dtype, 7777))};
}

}  // namespace pullback::test
