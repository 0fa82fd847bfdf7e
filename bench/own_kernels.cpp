// A place for kernels of your own, with the two examples of docs/kernels.md. It is compiled apart, so a
// change here rebuilds quickly.
#include <algorithm>
#include <cmath>

#include <pullback/bench/harness/checks.h>
#include <pullback/bench/harness/launch.h>
#include <pullback/bench/rows/rows.h>

namespace pullback::bench {
namespace {

void outer_products(const Product& p) {
  std::fill_n(p.c, p.m * p.n, 0.0F);
  for (int64_t i = 0; i < p.k; ++i) {
    for (int64_t row = 0; row < p.m; ++row) {
      for (int64_t column = 0; column < p.n; ++column)
        p.c[row * p.n + column] += p.a[row * p.k + i] * p.b[i * p.n + column];
    }
  }
}

Trial softsign_trial(Device device, int64_t count) {
  const Tensor x = Values{.count = count, .low = -5, .high = 5}.on(device, /*seed=*/1);
  const Tensor y = unwritten(count, device);
  const auto kernel = [count](void* const* arguments, void* /*stream*/) {
    const auto* in = static_cast<const float*>(arguments[0]);
    auto* out = static_cast<float*>(arguments[1]);
    for (int64_t i = 0; i < count; ++i) out[i] = in[i] / (1 + std::abs(in[i]));
  };
  const auto check = [=] {
    Numbers expected = numbers(x);
    for (double& value : expected) value = std::copysign(1 - 1 / (1 + std::abs(value)), value);
    require_close(numbers(y), expected, {.relative = 1e-6});
  };
  const auto size = static_cast<double>(count);
  return {{.flops = 3 * size, .bytes = 8 * size}, planned(kernel, {x, y}), check};
}

}  // namespace

void add_own_rows(Target& target, const Shapes& shapes) {
  for (const GemmShape& shape : shapes.gemms) add_gemm_row(target, shape, contender("mine", outer_products));
  for (const int64_t count : shapes.elements)
    target.add(text("Softsign/", count), [&target, count] { return softsign_trial(target.device, count); });
}

}  // namespace pullback::bench
