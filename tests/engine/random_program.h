#pragma once

#include <pullback/engine/generator.h>

namespace pullback::test {

/// A function of tensors, variables and random draws that its seed alone decides. It favours what compilers
/// get wrong: layers that fold, long chains, views, gradients, and variables that are read and written in
/// every order.
class RandomProgram {
 public:
  /// Tall programs have enough rows for row blocks, and large ones enough work for threads. Pure ones write
  /// no variable, which would cut a path, and are mostly in float64, so that differences can check them
  /// closely.
  enum class Kind { small, tall, large, pure };

  struct State {
    std::vector<Variable> variables;
    Generator generator;
  };

  RandomProgram(uint64_t seed, Kind kind);

  State initial_state() const;
  std::vector<Tensor> arguments(int call) const;
  /// The arguments must be tracked.
  std::vector<Tensor> operator()(const std::vector<Tensor>& arguments, State& state) const;

 private:
  uint64_t seed_;
  Kind kind_;
  DType dtype_;
  int64_t rows_;
  std::array<int64_t, 3> widths_;
};

}  // namespace pullback::test
