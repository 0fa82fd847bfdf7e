#include <cmath>

#include <pullback/autodiff/grad.h>
#include <pullback/engine/ops.h>
#include <pullback/tests/autodiff/checker.h>

namespace pullback::test {
namespace {

// Truncation costs about kStep² and rounding about 1e-16 / kStep, so both are far below the tolerance.
constexpr double kStep = 1e-5, kTolerance = 1e-6;

Tensor random_like(const Tensor& x, Generator& generator) { return generator.normal(x.shape(), x.dtype()); }

/// Each order is the first order of the one before.
std::string check_from(int order, int last, const Problem& problem, Generator& generator) {
  const Problem derivative = problem.derivative(generator);
  const Tensor products = derivative.evaluate(), &cotangent = derivative.inputs.back();
  int64_t offset = 0;
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    const Tensor& x = problem.inputs[i];
    if (!is_float(x.dtype())) continue;
    const Tensor direction = random_like(x, generator);
    const auto height = [&](double step) {
      Problem moved = problem;
      moved.inputs[i] = x + step * direction;
      return sum(moved.evaluate() * cotangent).item();
    };
    const double numeric = (height(kStep) - height(-kStep)) / (2 * kStep);
    const double analytic =
        sum(reshape(slice(products, 0, offset, offset + x.count()), x.shape()) * direction).item();
    offset += x.count();
    if (std::isfinite(numeric) &&
        std::abs(analytic - numeric) <= kTolerance * std::max(1.0, std::abs(numeric)))
      continue;
    return text("order ", order, ", input ", i, ": the rules give ", analytic, ", but differences give ",
                numeric);
  }
  return order == last ? "" : check_from(order + 1, last, derivative, generator);
}

}  // namespace

Tensor Problem::evaluate() const {
  std::vector<Tensor> tracked;
  for (const Tensor& x : inputs) tracked.push_back(is_float(x.dtype()) ? x.requires_grad() : x);
  return function(tracked);
}

Problem Problem::derivative(Generator& generator) const {
  const auto products = [f = function](std::vector<Tensor> xs) {
    const Tensor cotangent = xs.back();
    xs.pop_back();
    const Tensor y = f(xs);
    std::erase_if(xs, [](const Tensor& x) { return !is_float(x.dtype()); });
    std::vector<Tensor> parts = vjp(y, cotangent, xs, {.allow_unused = true});
    for (size_t i = 0; i < xs.size(); ++i) {
      if (parts[i].shape() != xs[i].shape())
        fail("the gradient of ", describe(xs[i]), " is ", describe(parts[i]));
      parts[i] = reshape(parts[i], {xs[i].count()});
    }
    return concatenate(parts, 0);
  };
  Problem result{products, inputs};
  result.inputs.push_back(random_like(evaluate(), generator));
  return result;
}

std::string check_derivatives(const Problem& problem, int order, Generator& generator) {
  return check_from(1, order, problem, generator);
}

}  // namespace pullback::test
