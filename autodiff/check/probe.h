#pragma once

#include <functional>

#include <pullback/autodiff/record/recording.h>

namespace pullback::check {

using Function = std::function<Tensor(const std::vector<Tensor>&)>;
/// A number for each element of each float input, and then for each element of the output's cotangent.
using Flat = std::vector<double>;

/// Whether they are equal, taking any NaN to equal any other.
bool same_values(const Tensor& a, const Tensor& b);

/// Where one tensor's elements lie in a `Flat`.
struct Part {
  std::string name;
  Tensor example;
  size_t begin, end;

  Shape index_of(size_t position) const;
  /// "weight[2, 0]"
  std::string name_of(size_t position) const;
};

/// Picks out one number, the height: the output's product with the cotangent, differentiated along each of
/// the directions in turn. Every order of derivative is then the gradient of a height.
struct Query {
  Flat point;
  std::vector<Flat> directions{};

  int order() const { return static_cast<int>(directions.size()) + 1; }
};

/// One call of the function, and of as many backward passes as the query has directions.
struct Run {
  Recording recording;
  size_t forward_steps = 0;    ///< How many of the recording's steps are the function's own
  std::vector<Tensor> leaves;  ///< One for each part
  Tensor output, height;
};

struct Gradient {
  Flat values;
  double height;
  double noise;  ///< How far rounding may move the height
};

/// Evaluates a function's heights and their gradients, holding its draws and constants as they were in its
/// first run.
class Probe {
 public:
  Probe(Function f, std::vector<Tensor> inputs, const std::vector<std::string>& names, bool hold_constants);

  /// The float inputs, and last the cotangent.
  const std::vector<Part>& parts() const { return parts_; }
  std::span<const Part> inputs() const { return std::span(parts_).first(parts_.size() - 1); }
  const Part& cotangent() const { return parts_.back(); }
  const Part& part_at(size_t position) const;
  bool has_one_output() const { return cotangent().example.count() == 1; }
  bool holds_constants() const { return hold_constants_; }
  /// The inputs as given, and a cotangent of ones.
  Flat origin() const;
  const Run& first_run() const { return first_; }

  /// A `fresh` run works out its constants anew, as a plan does.
  Run run(const Query& query, bool fresh = false) const;
  Gradient gradient(const Run& run) const;
  /// The gradient of one part as tensors, with every step recorded, for finding a NaN's origin.
  Tensor recorded_gradient(Run& run, const Part& part) const;
  /// The same values as `gradient` for the inputs, from a plan that works in their own types.
  Flat compiled_gradient(const Query& query) const;

 private:
  Tensor tensor_of(const Flat& flat, const Part& part) const;
  Tensor call(const std::vector<Tensor>& leaves) const;
  Tensor height_of(const Tensor& output, const std::vector<Tensor>& leaves, const Query& query) const;

  Function f_;
  std::vector<Tensor> inputs_;
  bool hold_constants_, has_finite_output_ = false;
  std::vector<Part> parts_;
  Run first_;
};

}  // namespace pullback::check
