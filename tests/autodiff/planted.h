#pragma once

#include <cmath>

#include <pullback/engine/custom_op.h>
#include <pullback/engine/ops.h>

// Users' ops for the tests, with rules that may be wrong on purpose.
namespace pullback::test {

using Slope = std::function<Tensor(const Tensor& x, const Tensor& y, const Tensor& g)>;

inline OpDefinition elementwise_op(std::string name, double (*f)(double), const Slope& rule) {
  return {.name = std::move(name),
          .forward =
              [f](const auto& arrays) {
                for (size_t i = 0; i < arrays.output().size(); ++i)
                  arrays.output()[i] = f(arrays.input(0)[i]);
              },
          .vjp = [rule](const std::vector<Tensor>& x, const Tensor& y,
                        const Tensor& g) { return std::vector{rule(x[0], y, g)}; }};
}

inline Tensor right_cube_rule(const Tensor& x, const Tensor&, const Tensor& g) { return 3 * g * x * x; }

inline CustomOp cube(const Slope& rule = right_cube_rule) {
  return CustomOp(elementwise_op(
      "cube", [](double x) { return x * x * x; }, rule));
}

/// A matrix with each row scaled by one vector. `gather` turns a matrix of shares into that vector's
/// cotangent.
inline CustomOp scale_rows(const std::function<Tensor(const Tensor&)>& gather) {
  return CustomOp({.name = "scale_rows",
                   .arity = 2,
                   .shape = [](const std::vector<Shape>& shapes) { return shapes[0]; },
                   .forward =
                       [](const auto& arrays) {
                         const auto matrix = arrays.input(0), factors = arrays.input(1);
                         for (size_t i = 0; i < matrix.size(); ++i)
                           arrays.output()[i] = matrix[i] * factors[i % factors.size()];
                       },
                   .vjp =
                       [gather](const std::vector<Tensor>& x, const Tensor&, const Tensor& g) {
                         return std::vector{g * x[1], gather(g * x[0])};
                       }});
}

}  // namespace pullback::test
