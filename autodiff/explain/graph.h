#pragma once

#include <pullback/autodiff/explain.h>
#include <pullback/autodiff/record/recording.h>

namespace pullback::flow {

/// One call of a loss, as numbered vertices: the weights, and then each op after its inputs.
class Graph {
 public:
  struct Vertex : Recording::Step {
    std::vector<size_t> inputs{};  ///< Those that are vertices too
    std::string nearest_weight{};  ///< Empty if its value depends on none
    int distance = 0;              ///< From that weight

    bool is_weight() const { return distance == 0 && !nearest_weight.empty(); }
  };

  Graph(const LossFunction& loss, const Tensors& weights);

  const Tensors& weights() const { return weights_; }
  const Tensors& terms() const { return terms_; }
  const Recording& recording() const { return recording_; }
  size_t size() const { return vertices_.size(); }
  const Vertex& operator[](size_t at) const { return vertices_[at]; }
  std::optional<size_t> find(const Tensor& x) const;

  /// Whether gradients flow from this vertex to its inputs.
  bool passes_gradients(size_t at) const;
  /// For each vertex, the highest derivative that its gradient by this weight would take, or 0.
  std::vector<int> orders_from(const Tensor& weight) const;
  /// Which vertices a term's value depends on; or, without `through_cuts`, which its gradient reaches.
  std::vector<bool> behind(const Tensor& term, bool through_cuts) const;
  /// The term's gradient by each weight, and by each other tracked vertex that it reaches.
  std::vector<Tensor> cotangents(const Tensor& term);

  /// "tanh (float32[256, 64], after 'actor.0.bias')"
  std::string locate(size_t at) const;

 private:
  void add(const Recording::Step& step, const std::string& weight);

  Recording recording_;
  Tensors weights_, terms_;
  std::vector<Vertex> vertices_;
  std::unordered_map<const Node*, size_t> position_;
};

/// Draws what lies between the weights and the terms.
std::string to_dot(const Graph& graph, const std::vector<size_t>& marked);

}  // namespace pullback::flow
