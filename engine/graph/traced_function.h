#pragma once

#include <functional>

#include <pullback/engine/generator.h>
#include <pullback/engine/graph/node.h>

namespace pullback {

/// A pure function of float32 tensors and of random draws, traced once on the CPU. A call applies its ops
/// again, so it can be differentiated and compiled like the function itself. But it runs on any device and in
/// either float type, and none of the function's code runs again.
class TracedFunction {
 public:
  using Function = std::function<std::vector<Tensor>(const std::vector<Tensor>&, Generator&)>;

  /// Throws if the function reads a value on the host, or assigns a variable. On the CPU it may read
  /// variables.
  TracedFunction(const Function& function, const std::vector<Shape>& arguments, Device device);

  /// The arguments must have the traced shapes, and be of the type `floats`.
  std::vector<Tensor> operator()(const std::vector<Tensor>& arguments, const Generator& generator,
                                 DType floats) const;
  const Shape& result_shape(size_t index) const { return result_shapes_[index]; }
  std::vector<Variable> variables() const;
  /// An op between the arguments and the results whose elements cannot be shared among so many rows, if any.
  const Node* first_to_lose_rows(int64_t rows) const;

 private:
  /// Values are numbered, with the arguments first.
  struct Instruction {
    Node node;
    std::vector<size_t> inputs;
    size_t result;
    bool is_unrecorded;  ///< Whether it ran in a NoGrad scope
  };

  static Tensor run(const Instruction& instruction, std::vector<Tensor> inputs, DType floats);

  size_t arguments_;
  std::vector<Tensor> constants_;  ///< For each value, or undefined
  std::vector<std::pair<size_t, Variable>> variables_;
  std::optional<std::pair<size_t, size_t>> stream_;  ///< The generator's state, before and after
  std::vector<Instruction> instructions_;
  std::vector<size_t> results_;
  std::vector<Shape> result_shapes_;
};

}  // namespace pullback
