#pragma once

#include <functional>

#include <pullback/engine/generator.h>

namespace pullback::test {

/// A function of float64 tensors, which it may expect to be tracked, and of integer ones, which are left
/// alone.
struct Problem {
  using Function = std::function<Tensor(const std::vector<Tensor>&)>;

  Function function;
  std::vector<Tensor> inputs;

  Tensor evaluate() const;
  /// The vector-Jacobian products, end to end, as a function of the inputs and of a random cotangent.
  Problem derivative(Generator& generator) const;
};

/// Compares derivatives up to `order` with central differences along random directions. Returns what is wrong
/// with the first that differs, or an empty string.
std::string check_derivatives(const Problem& problem, int order, Generator& generator);

}  // namespace pullback::test
