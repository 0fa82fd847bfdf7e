#pragma once

#include <map>

#include <pullback/engine/frozen/graph.h>

namespace pullback {

/// An input or an output of an ONNX model, which has a batch axis in front of its shape.
struct OnnxPort {
  enum class Type : std::uint8_t { float32 = 1, int64 = 7, boolean = 9 };  ///< By ONNX's numbers

  std::string name;
  std::vector<int64_t> shape;
  Type type = Type::float32;
  /// In a row where a value is not finite, an output repeats this input. Without one it is NaN, or the lowest
  /// int64.
  std::string fallback{};
};

/// The bytes of an ONNX file, with a port for each of the graph's inputs and outputs.
std::string print_onnx(const FrozenGraph& graph, const std::vector<OnnxPort>& inputs,
                       const std::vector<OnnxPort>& outputs,
                       const std::map<std::string, std::string>& metadata);

}  // namespace pullback
