#pragma once

#include <functional>
#include <optional>

#include <pullback/engine/named.h>

namespace pullback {

/// How far `gradcheck` goes, and how strict it is.
struct GradcheckOptions {
  static constexpr int kMaxOrder = 8;

  /// Derivatives up to this order are checked. Each order costs about three times the one before.
  int order = 1;
  /// The error allowed beyond rounding, as a share of the derivative's size.
  double tolerance = 1e-6;
  /// Holds fixed what the function declares constant, by `stop_gradient`, `NoGrad` or `create_graph = false`.
  /// Turn this off to ask whether a gradient is the function's whole derivative.
  bool hold_constants = true;
  /// Also compiles the derivatives, in the inputs' own types, and compares them with the eager float64 ones.
  /// For float32 that is the gradient alone.
  bool compiled = false;
  uint64_t seed = 0;  ///< Chooses the directions
};

/// What `gradcheck` found. It prints as a few sentences.
struct Gradcheck {
  /// The first derivative that was found to be wrong.
  struct Failure {
    int order = 0;
    std::string input;
    std::optional<Shape> element;  ///< Its index, unless the error shows only when many elements move at once
    double found = 0;              ///< By the rules
    double expected = 0;           ///< By differences; or, for a compiled derivative, by the eager run
    std::string op{};              ///< The first op at fault, if one is
    std::string message{};
  };

  int order = 0;
  std::optional<Failure> failure{};
  /// The ops that were at a kink, where no derivative exists. Their rules were checked close by instead.
  std::vector<std::string> kinks{};
  /// What is no failure, but may not be meant: an input with no path, or a detached gradient.
  std::vector<std::string> notes{};
  /// With `compiled`, the norm of the compiled gradient's error as a share of the gradient's.
  std::optional<double> compiled_error{};

  bool passed() const { return !failure; }
};

std::ostream& operator<<(std::ostream& out, const Gradcheck& result);

/// Compares the derivatives of `f` with float64 differences along random directions, on the inputs' device.
///
/// `f` is called many times, with its float inputs as tracked float64 and any others as they are. It may
/// return any shape, call `grad`, and draw from a `Generator`: every call gets the first one's draws.
Gradcheck gradcheck(const std::function<Tensor(const Tensors&)>& f, const Tensors& inputs,
                    const GradcheckOptions& options = {});
Gradcheck gradcheck(const std::function<Tensor(const std::vector<Tensor>&)>& f,
                    const std::vector<Tensor>& inputs, const GradcheckOptions& options = {});
Gradcheck gradcheck(const std::function<Tensor(const Tensor&)>& f, const Tensor& input,
                    const GradcheckOptions& options = {});

}  // namespace pullback
