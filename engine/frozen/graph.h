#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <pullback/engine/shape.h>
#include <pullback/kernels/elementwise.h>

namespace pullback {

/// One primitive on flat float32 values. Bools are 0 and 1, and integers are whole floats.
struct FrozenNode {
  /// docs/files.md gives each one's operands and attributes.
  enum class Kind : std::uint8_t {
    input,
    output,
    constant,
    where,
    view,
    concatenate,
    matmul,
    sum,
    max,
    take,
    check_finite,
    elementwise
  };

  Kind kind;
  std::vector<int64_t> operands{}, attributes{};  ///< An operand is an earlier node's position.
  kernels::ElementOp op{};
  std::string name{};  ///< These two are a constant's, and its attributes are its shape.
  std::vector<float> values{};
  int64_t size = 0;    ///< These two are filled in by the graph.
  int64_t offset = 0;  ///< In the scratch memory; for an input or an output, its number

  bool is_computed() const { return kind > Kind::constant; }
};

/// A traced function of one row, with its weights as constants. It uses no `Tensor`, so a program can read
/// and run one without the engine. Any that exists has been validated, and has bounded time and memory.
class FrozenGraph {
 public:
  static constexpr size_t kMostNodes = 8192;
  /// What begins the name of a constant that the function made for itself.
  static constexpr std::string_view kUnnamed = "constant.";
  using FindConstant = std::function<std::vector<float>(const std::string& name, const Shape& shape)>;

  /// Throws `InputError`, naming the node, unless they fit each other and the limits.
  explicit FrozenGraph(std::vector<FrozenNode> nodes);

  /// A line for each node, without the constants' values.
  std::string to_text() const;
  static FrozenGraph from_text(const std::string& lines, const FindConstant& find_constant);

  const std::vector<FrozenNode>& nodes() const { return nodes_; }
  const std::vector<int64_t>& input_sizes() const { return input_sizes_; }
  const std::vector<int64_t>& output_sizes() const { return output_sizes_; }
  /// The floats that hold one row's computed values.
  int64_t scratch_size() const { return scratch_size_; }

 private:
  void plan_memory();

  std::vector<FrozenNode> nodes_;
  std::vector<int64_t> input_sizes_, output_sizes_;
  int64_t scratch_size_ = 0;
};

}  // namespace pullback
