#include <cmath>

#include <pullback/engine/backend/backend.h>
#include <pullback/kernels/with_type.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {

Tensor reals(const std::vector<double>& values, const Shape& shape) {
  return tensor(values, shape, device());
}

std::vector<double> values(const Tensor& x) {
  return with_type(x.dtype(), [&]<class T>(T) {
    const std::vector<T> elements = x.to_vector<T>();
    return std::vector<double>(elements.begin(), elements.end());
  });
}

testing::AssertionResult close(const Tensor& actual, const std::vector<double>& expected, double tolerance) {
  if (actual.count() != std::ssize(expected)) {
    return testing::AssertionFailure()
           << describe(actual) << " does not have " << expected.size() << " elements";
  }
  const std::vector<double> found = values(actual);
  for (size_t i = 0; i < found.size(); ++i) {
    const double is = found[i], should = expected[i];
    const bool near =
        std::isfinite(should) && std::abs(is - should) <= tolerance * std::max(1.0, std::abs(should));
    if (near || is == should || (std::isnan(is) && std::isnan(should))) continue;
    return testing::AssertionFailure()
           << "element " << i << " of " << describe(actual) << " is " << is << ", not " << should;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult all_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) {
    return testing::AssertionFailure() << describe(actual) << " is not " << describe(expected);
  }
  return close(actual, values(expected), tolerance);
}

testing::AssertionResult same_bits(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) {
    return testing::AssertionFailure() << describe(actual) << " is not " << describe(expected);
  }
  return with_type(actual.dtype(), [&]<class T>(T) {
    const std::vector<T> found = actual.to_vector<T>(), wanted = expected.to_vector<T>();
    for (size_t i = 0; i < found.size(); ++i) {
      const T is = found[i], should = wanted[i];
      if (is == should ? std::signbit(is) == std::signbit(should) : std::isnan(is) && std::isnan(should))
        continue;
      return testing::AssertionFailure()
             << "element " << i << " of " << describe(actual) << " is " << is << ", not " << should;
    }
    return testing::AssertionSuccess();
  });
}

testing::AssertionResult matches_eager(const Tensor& compiled, const Tensor& eager) {
  if (on_host() || !is_float(eager.dtype())) return same_bits(compiled, eager);
  return all_close(compiled, eager, eager.dtype() == DType::float32 ? 1e-3 : 1e-9);
}

bool on_host() { return device().backend().is_host(); }

Tensor integers(const std::vector<int64_t>& values) { return tensor(values, {std::ssize(values)}, device()); }

}  // namespace pullback::test
