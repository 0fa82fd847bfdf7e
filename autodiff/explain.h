#pragma once

#include <functional>
#include <optional>

#include <pullback/engine/named.h>

namespace pullback {

/// Named terms, of one float each, as a function of named weights.
using LossFunction = std::function<Tensors(const Tensors&)>;

/// Where a loss's gradient goes, and where it is lost. It prints as a table and a list.
struct Explanation {
  /// Why a gradient is cut, weak, zero or not finite.
  enum class Cause : std::uint8_t {
    unused,              ///< No term reads the parameter
    unlisted_parameter,  ///< A term depends on a parameter that is not among the weights
    stop_gradient,       ///< The only path goes through that op
    no_grad,             ///< The only path goes through a NoGrad scope
    detached_gradient,   ///< An inner `grad` gave constants
    new_leaf,            ///< requires_grad() on a tracked tensor
    discrete,            ///< The path goes through an integer or a bool
    dead_relu,           ///< Most of a layer's units give 0 on every row
    saturated_tanh,      ///< Most of a layer's values are beyond 0.99 in size
    clipped,             ///< maximum or minimum took the other operand everywhere
    masked,              ///< where took the other branch everywhere
    one_class_softmax,   ///< There is one class, or one has all the probability
    zero_factor,         ///< The gradient is multiplied by zeros
    cancelled,           ///< The gradients that meet at a tensor add up to exactly 0
    flat,                ///< Any other op whose slope is 0 at all its inputs
    not_finite,          ///< A NaN or an infinity arose
    vanishes_in_time,    ///< Hardly any of it reaches the earlier steps of a sequence
    explodes_in_time,    ///< It grows on the way there
  };

  /// One place where gradients are lost.
  struct Finding {
    Cause cause;
    std::string message;
    std::vector<std::string> terms{}, parameters{};  ///< Those that it affects
  };

  /// One term's gradient by one parameter.
  struct Path {
    std::string term, parameter;
    /// The highest derivative that the gradient takes: 2 through an inner `grad`, and 0 if there is no path.
    int order = 0;
    double norm = 0;
    /// Which finding says why the path is cut, or the gradient zero or not finite.
    std::optional<size_t> finding{};

    bool exists() const { return order > 0; }
  };

  std::map<std::string, double> terms;
  std::vector<Path> paths;  ///< For each term, each parameter
  std::vector<Finding> findings;
  /// For each recurrence, the gradient by the input of 1 step earlier, of 2 and so on, as shares of the
  /// first.
  std::map<std::string, std::vector<double>> through_time{};
  /// The ops between the parameters and the terms, for Graphviz. Cut edges are dashed, and findings red.
  std::string dot;

  /// Throws if there is no such term or parameter.
  const Path& path(std::string_view term, std::string_view parameter) const;
  /// Takes the norms of such gradients, from 0 steps earlier on, and adds what it finds in them.
  void follow_through_time(const std::string& recurrence, const std::vector<double>& norms);
};

/// The enumerator's own name.
const char* name_of(Explanation::Cause cause);
std::ostream& operator<<(std::ostream& out, const Explanation& explanation);

/// Calls the loss once, keeping every value, and follows each term's gradient back to each weight.
Explanation explain(const LossFunction& loss, const Tensors& weights);
/// For one term, which is named "loss".
Explanation explain(const std::function<Tensor(const Tensors&)>& loss, const Tensors& weights);

/// The ops in a function that stop a gradient on its way to the inputs, even if another goes round them: a
/// comparison that becomes a number, or a clip that holds most of the values for these samples of its inputs.
std::vector<Explanation::Finding> find_cuts(const LossFunction& function,
                                            const std::vector<Tensors>& samples);

}  // namespace pullback
