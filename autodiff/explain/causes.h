#pragma once

#include <pullback/autodiff/explain/graph.h>

// Says in words what one place in a graph does to a gradient.
namespace pullback::flow {

struct Diagnosis {
  Explanation::Cause cause;
  std::string message;
  std::optional<size_t> vertex{};
};

/// For a vertex whose `cut` is set.
Diagnosis diagnose_cut(const Graph& graph, size_t at);

/// For an activation that passes on little of any gradient, because three quarters of it are dead or
/// saturated.
std::optional<Diagnosis> diagnose_activation(const Graph& graph, size_t at);

/// For a weight that has a path, along the vertices with an order, but a gradient of exactly 0.
Diagnosis diagnose_zero(const Graph& graph, const std::vector<int>& orders,
                        const std::vector<Tensor>& cotangents);

}  // namespace pullback::flow
