#include <algorithm>
#include <cmath>

#include <pullback/autodiff/explain/graph.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/graph/diagnose.h>

namespace pullback::flow {

Graph::Graph(const LossFunction& loss, const Tensors& weights)
    : weights_(weights.map([](const std::string& name, const Tensor& weight) {
        return weight.tracked() ? weight : weight.requires_grad(name);
      })) {
  {
    const Watcher::Scope watching(recording_);
    terms_ = loss(weights_);
  }
  for (const auto& [name, term] : terms_) {
    if (term.count() == 1 && is_float(term.dtype())) continue;
    fail("explain: the term '", name, "' must be one float, but is ", describe(term), "; sum() or mean() it");
  }
  for (const auto& [name, weight] : weights_) add({weight}, name);
  for (const Recording::Step& step : recording_.steps()) add(step, {});
}

void Graph::add(const Recording::Step& step, const std::string& weight) {
  if (!position_.emplace(&step.result.node(), size()).second) return;  // A tied weight
  Vertex vertex{step, {}, weight};
  for (const Tensor& input : step.result.node().inputs) {
    const std::optional<size_t> at = find(input);
    if (!at || !weight.empty()) continue;
    vertex.inputs.push_back(*at);
    const Vertex& source = vertices_[*at];
    if (source.nearest_weight.empty() || (vertex.distance > 0 && source.distance >= vertex.distance))
      continue;
    vertex.nearest_weight = source.nearest_weight;
    vertex.distance = source.distance + 1;
  }
  vertices_.push_back(std::move(vertex));
}

std::optional<size_t> Graph::find(const Tensor& x) const {
  const auto found = position_.find(&x.node());
  return found == position_.end() ? std::nullopt : std::optional(found->second);
}

bool Graph::passes_gradients(size_t at) const {
  const Node& node = vertices_[at].result.node();
  return node.tracked && node.op != Op::leaf;
}

std::vector<int> Graph::orders_from(const Tensor& weight) const {
  std::vector<int> orders(size());
  orders[find(weight).value()] = 1;
  for (size_t at = 0; at < size(); ++at) {
    for (const size_t input : vertices_[at].inputs) {
      if (passes_gradients(at) && orders[input] > 0)
        orders[at] = std::max({orders[at], orders[input], vertices_[at].derivatives + 1});
    }
  }
  return orders;
}

std::vector<bool> Graph::behind(const Tensor& term, bool through_cuts) const {
  std::vector<bool> reached(size());
  if (const auto at = find(term)) reached[*at] = true;
  for (size_t at = size(); at-- > 0;) {
    if (!reached[at] || !(through_cuts || passes_gradients(at))) continue;
    for (const size_t input : vertices_[at].inputs) reached[input] = true;
  }
  return reached;
}

std::vector<Tensor> Graph::cotangents(const Tensor& term) {
  const std::vector<bool> reached = behind(term, /*through_cuts=*/false);
  std::vector<size_t> places;
  std::vector<Tensor> wanted;
  for (size_t at = 0; at < size(); ++at) {
    if (!vertices_[at].is_weight() && !(reached[at] && vertices_[at].result.tracked())) continue;
    places.push_back(at);
    wanted.push_back(vertices_[at].result);
  }
  const auto backward = [&] {
    const std::vector<Tensor> gradients = grad(term, wanted, {.create_graph = false, .allow_unused = true});
    std::vector<Tensor> all(size());
    for (size_t i = 0; i < places.size(); ++i) all[places[i]] = gradients[i];
    return all;
  };
  std::vector<Tensor> all = backward();
  const auto is_finite = [&](const auto& weight) {
    return std::ranges::all_of(values_of(all[find(weight.second).value()]),
                               [](double x) { return std::isfinite(x); });
  };
  if (std::ranges::all_of(weights_, is_finite)) return all;
  // Keeping every value lets a NaN be traced, but takes several times the memory.
  const Watcher::Scope watching(recording_);
  return backward();
}

std::string Graph::locate(size_t at) const {
  const Vertex& vertex = vertices_[at];
  if (vertex.is_weight()) return text('\'', vertex.nearest_weight, '\'');
  return text(vertex.result.node().name(), " (", describe(vertex.result),
              vertex.nearest_weight.empty() ? "" : text(", after '", vertex.nearest_weight, '\''), ')');
}

}  // namespace pullback::flow
