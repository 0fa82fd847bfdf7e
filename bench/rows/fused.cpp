// Chains of ops that the compiler makes into few kernels. They work on variables, because a GPU's plan would
// copy arguments and results.
#include <algorithm>
#include <cmath>
#include <numbers>

#include <pullback/bench/harness/launch.h>
#include <pullback/bench/rows/plain.h>
#include <pullback/bench/rows/rows.h>
#include <pullback/engine/compile.h>
#include <pullback/nn/optimizers.h>

namespace pullback::bench {
namespace {

std::function<void()> replayed(std::function<void()> function, CompileOptions options = {}) {
  return [plan = std::make_shared<Compiled<void()>>(std::move(function), std::move(options))] { (*plan)(); };
}

Work streaming(int64_t count, double flops, double arrays) {
  return {flops * static_cast<double>(count), 4 * arrays * static_cast<double>(count)};
}

/// PPO's clipped objective: eight ops, from three arrays to one.
Trial surrogate_trial(Device device, int64_t count, const CompileOptions& options) {
  const Values values{count, -0.3, 0.3};
  const Variable now(values.on(device, 1)), before(values.on(device, 2)), advantages(values.on(device, 3)),
      out(unwritten(count, device));
  const auto surrogate = [=] {
    const Tensor ratio = exp(now - before);
    out.assign(-minimum(ratio * advantages, clip(ratio, 0.8, 1.2) * advantages));
  };
  return {streaming(count, 8, 4), replayed(surrogate, options), [=] {
            const Numbers x = numbers(now), y = numbers(before);
            Numbers expected = numbers(advantages);
            for (int64_t i = 0; i < count; ++i) {
              const double ratio = std::exp(x[i] - y[i]);
              expected[i] = -std::min(ratio * expected[i], std::clamp(ratio, 0.8, 1.2) * expected[i]);
            }
            require_close(numbers(out), expected, {.relative = 2e-6});
          }};
}

/// A whole step, with its norm and its check. It reads the gradient, and reads and writes three arrays.
Trial adam_trial(Device device, int64_t count) {
  const Values values{count, -1, 1};
  const Variable weight = Variable::parameter(values.on(device, 1)), gradient(values.on(device, 2));
  const auto adam = std::make_shared<Adam>(Variables{{"weight", weight}});
  const auto step = replayed([=] { adam->step({{"weight", gradient}}); });
  return {streaming(count, 15, 7), step, [=] {
            // A first step shows only the gradient's sign.
            std::vector<Numbers> gradients{numbers(gradient)};
            gradient.assign(values.on(device, 3));
            step();
            gradients.push_back(numbers(gradient));
            require_close(numbers(weight), plain_adam(numbers(values.on({}, 1)), gradients),
                          {.absolute = 3e-7});
          }};
}

Trial normal_trial(Device device, int64_t count) {
  const Variable out(unwritten(count, device));
  const auto generator = std::make_shared<Generator>(1, "benchmark", device);
  return {streaming(count, 0, 1), replayed([=] { out.assign(generator->normal({count})); }), [=] {
            // Kolmogorov's test at 64 points, which true Gaussians fail less than once in a million times.
            constexpr int kPoints = 64;
            Numbers below(kPoints + 1), expected(kPoints + 1);
            for (const double x : numbers(out)) {
              if (!std::isfinite(x)) fail("it drew ", x);
              const double share = std::erfc(-x / std::numbers::sqrt2) / 2;
              below[static_cast<size_t>(std::ceil(share * kPoints))] += 1.0 / static_cast<double>(count);
            }
            for (int i = 1; i <= kPoints; ++i) below[i] += below[i - 1], expected[i] = 1.0 * i / kPoints;
            require_close(below, expected, {.absolute = 2.7 / std::sqrt(count)});
          }};
}

}  // namespace

void add_fused_rows(Target& target, const Shapes& shapes) {
  const Device device = target.device;
  for (const int64_t count : shapes.elements) {
    target.add(text("Fused/surrogate/", count), [=] { return surrogate_trial(device, count, {}); });
    target.add(text("Fused/surrogate/", count, "/unfused"),
               [=] { return surrogate_trial(device, count, {.skip = {"elementwise_fusion"}}); });
    target.add(text("Adam/", count), [=] { return adam_trial(device, count); });
    target.add(text("Random/normal/", count), [=] { return normal_trial(device, count); });
  }
}

}  // namespace pullback::bench
