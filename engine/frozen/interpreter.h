#pragma once

#include <pullback/engine/frozen/graph.h>
#include <pullback/kernels/cpu/dense.h>

namespace pullback {

/// Runs a frozen graph on rows of inputs. Any number of threads may use one at once.
class Interpreter {
 public:
  explicit Interpreter(FrozenGraph graph);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  const FrozenGraph& graph() const { return graph_; }

  /// `scratch` has the graph's `scratch_size()` for each row. It allocates nothing, and a row's result does
  /// not depend on the others. If a check fails, or an output is not finite, it returns false and writes no
  /// output.
  bool run(std::span<const float* const> inputs, std::span<float* const> outputs, int64_t rows,
           float* scratch) const noexcept;

 private:
  class Pass;

  /// A computed node, which for a product may take in the bias and the activation that follow it.
  struct Instruction {
    const FrozenNode* node;
    const float* bias = nullptr;
    kernels::Gemm::Finish finish = kernels::Gemm::Finish::none;
  };

  bool is_taken_in(const FrozenNode& node);

  FrozenGraph graph_;
  const kernels::cpu::DenseKernel& kernel_;
  std::vector<Instruction> instructions_;
  std::vector<const FrozenNode*> results_;
  std::vector<std::vector<float>> repeated_;  ///< By node: a short constant, over and over
};

}  // namespace pullback
