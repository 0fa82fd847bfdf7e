#include <algorithm>

#include <pullback/autodiff/explain/graph.h>

namespace pullback::flow {
namespace {

std::string dot_string(const std::string& words) {
  std::string quoted = "\"";
  for (const char c : words)
    quoted += c == '\n' ? "\\n" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return quoted + '"';
}

}  // namespace

std::string to_dot(const Graph& graph, const std::vector<size_t>& marked) {
  std::vector<bool> drawn(graph.size());
  for (const auto& [name, term] : graph.terms()) {
    const std::vector<bool> used = graph.behind(term, /*through_cuts=*/true);
    for (size_t at = 0; at < graph.size(); ++at)
      drawn[at] = drawn[at] || (used[at] && !graph[at].nearest_weight.empty());
  }
  for (const auto& [name, weight] : graph.weights()) drawn[graph.find(weight).value()] = true;

  std::string dot = "digraph loss {\n  node [shape=box, style=\"rounded,filled\", fillcolor=white];\n";
  for (size_t at = 0; at < graph.size(); ++at) {
    if (!drawn[at]) continue;
    const Graph::Vertex& vertex = graph[at];
    const std::string label = text(vertex.is_weight() ? vertex.nearest_weight : vertex.result.node().name(),
                                   '\n', describe(vertex.result));
    dot += text("  n", at, " [label=", dot_string(label), vertex.is_weight() ? ", fillcolor=lightblue" : "",
                vertex.derivatives > 0 ? ", fillcolor=lightgrey" : "",
                std::ranges::count(marked, at) > 0 ? ", color=red, penwidth=3" : "", "];\n");
    for (const size_t input : vertex.inputs) {
      if (drawn[input])
        dot += text("  n", input, " -> n", at, graph.passes_gradients(at) ? "" : " [style=dashed]", ";\n");
    }
  }
  int terms = 0;
  for (const auto& [name, term] : graph.terms()) {
    dot += text("  term", ++terms, " [label=", dot_string(text(name, '\n', term.item())),
                ", fillcolor=gold];\n");
    if (const auto at = graph.find(term); at && drawn[*at]) dot += text("  n", *at, " -> term", terms, ";\n");
  }
  return dot + "}\n";
}

}  // namespace pullback::flow
