// Adds an op that pullback lacks, the error function. It exits with 0 only if the op is right to fourth
// order, and a compiled step that uses it learns.
#include <cmath>
#include <iostream>
#include <numbers>

#include <pullback/pullback.h>

namespace pb = pullback;

namespace {

pb::Tensor error_function(const pb::Tensor& x) {
  static const pb::CustomOp op({
      .name = "erf",
      .forward =
          [](const auto& arrays) {
            const auto input = arrays.input(0);
            for (size_t i = 0; i < input.size(); ++i) arrays.output()[i] = std::erf(input[i]);
          },
      .vjp =
          [](const std::vector<pb::Tensor>& inputs, const pb::Tensor& /*output*/,
             const pb::Tensor& cotangent) {
            return std::vector{cotangent * (2 * std::numbers::inv_sqrtpi) * exp(-square(inputs[0]))};
          },
  });
  return op(x);
}

pb::Tensor gelu(const pb::Tensor& x) { return 0.5 * x * (1 + error_function(x / std::numbers::sqrt2)); }

/// Recovers w = 2 from gelu(2 x).
double fit() {
  const pb::Variables weights = pb::parameters({{"w", pb::tensor(0.5F)}});
  pb::Adam adam(weights, {.lr = 0.05});
  auto update = pb::compile([&](const pb::Tensor& x) {
    adam.step(pb::grad(pb::mean_squared_error(gelu(weights["w"] * x), gelu(2 * x)), weights));
  });
  pb::Generator generator(/*seed=*/1);
  for (int step = 0; step < 300; ++step) update(generator.normal({32}));
  return weights["w"].item();
}

}  // namespace

int main() try {
  const pb::Gradcheck check =
      pb::gradcheck(gelu, pb::tensor({-3.0, 0.0, 0.5}), {.order = 4, .compiled = true});
  const double w = fit();
  std::cout << check << "\nThe fitted weight is " << w << ", and the true one 2.\n";
  return check.passed() && std::abs(w - 2) < 0.01 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
