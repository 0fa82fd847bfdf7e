#include <algorithm>

#include <pullback/autodiff/explain/causes.h>
#include <pullback/engine/ops.h>

namespace pullback {
namespace flow {
namespace {

bool follows_inputs(const Graph& graph, size_t at) { return !graph[at].nearest_weight.empty(); }

/// For a float that has no gradient, because it was made of a bool or an integer: the op that made that.
std::optional<size_t> discrete_source(const Graph& graph, size_t at) {
  if (!is_float(graph[at].result.dtype()) || graph[at].result.tracked()) return std::nullopt;
  while (graph[at].cut != Cut::discrete) {
    const auto discrete = std::ranges::find_if(graph[at].inputs, [&](size_t input) {
      return follows_inputs(graph, input) && !is_float(graph[input].result.dtype());
    });
    if (discrete == graph[at].inputs.end()) return std::nullopt;
    at = *discrete;
  }
  return at;
}

/// What a minimum, a maximum or a ReLU holds within a constant bound.
const Tensor* bounded_input(const Tensor& y) {
  const auto& [op, inputs] = std::tie(y.node().op, y.node().inputs);
  if (op == Op::relu && y.tracked()) return &inputs[0];
  const bool is_clip =
      (op == Op::maximum || op == Op::minimum) && y.tracked() && inputs[0].tracked() != inputs[1].tracked();
  return is_clip ? &inputs[inputs[0].tracked() ? 0 : 1] : nullptr;
}

/// The share of its values in which a bound wins. The two halves of a clip count as one.
double clipped_share(const Tensor& y) {
  const Tensor* x = bounded_input(y);
  if (x == nullptr) return 0;
  while (const Tensor* earlier = bounded_input(*x)) x = earlier;
  return mean(cast(y != *x, DType::float64)).item();
}

std::optional<Diagnosis> diagnose_anywhere(const Graph& graph, size_t at, double clipped) {
  const Op op = graph[at].result.node().op;
  if (const std::optional<size_t> source = discrete_source(graph, at)) return diagnose_cut(graph, *source);
  if (graph[at].cut == Cut::stop_gradient || graph[at].cut == Cut::no_grad) return diagnose_cut(graph, at);
  if ((op == Op::floor || op == Op::floor_divide) && graph.passes_gradients(at)) {
    return Diagnosis{Explanation::Cause::flat, text("No gradient passes ", graph.locate(at),
                                                    ". If it only wraps an angle, nothing is wrong.")};
  }
  if (clipped < (op == Op::relu ? 0.95 : 0.5)) return std::nullopt;  // A healthy ReLU is off half the time.
  return Diagnosis{Explanation::Cause::clipped, text(graph.locate(at), " clips ", std::lround(100 * clipped),
                                                     "% of its values, and passes no gradient for those.")};
}

}  // namespace
}  // namespace flow

std::vector<Explanation::Finding> find_cuts(const LossFunction& function,
                                            const std::vector<Tensors>& samples) {
  const NoGrad recording(false);
  std::optional<flow::Graph> graph;
  std::vector<double> clipped;
  for (const Tensors& sample : samples) {
    clipped.resize(graph.emplace(function, sample).size());
    for (size_t at = 0; at < clipped.size(); ++at)
      clipped[at] += flow::clipped_share((*graph)[at].result) / static_cast<double>(samples.size());
  }
  std::vector<Explanation::Finding> findings;
  if (!graph) return findings;
  for (const auto& [name, term] : graph->terms()) {
    const std::vector<bool> uses = graph->behind(term, /*through_cuts=*/true);
    for (size_t at = 0; at < uses.size(); ++at) {
      if (!uses[at] || !flow::follows_inputs(*graph, at)) continue;
      const std::optional<flow::Diagnosis> found = flow::diagnose_anywhere(*graph, at, clipped[at]);
      if (!found) continue;
      auto same = std::ranges::find(findings, found->message, &Explanation::Finding::message);
      if (same == findings.end()) same = findings.insert(same, {found->cause, found->message});
      if (std::ranges::count(same->terms, name) == 0) same->terms.push_back(name);
    }
  }
  return findings;
}

}  // namespace pullback
