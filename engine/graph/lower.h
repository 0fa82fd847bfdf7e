#pragma once

#include <pullback/engine/graph/node.h>

namespace pullback {

/// The kernel that computes a node. Eager runs and compiled plans both start from this.
struct Lowered {
  struct Input {
    const Node* node;
    int64_t offset = 0;  ///< In elements
  };

  kernels::Kernel kernel;
  std::vector<Input> inputs;
};

/// Views and transfers have no kernel, and must not be passed.
Lowered lower(const Node& node);

}  // namespace pullback
