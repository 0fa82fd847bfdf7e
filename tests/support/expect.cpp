#include <cmath>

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

}  // namespace pullback::test
