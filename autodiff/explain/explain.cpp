#include <algorithm>
#include <cmath>

#include <pullback/autodiff/explain/causes.h>
#include <pullback/engine/graph/diagnose.h>

namespace pullback {
namespace flow {
namespace {

class Explainer {
 public:
  using Cause = Explanation::Cause;

  Explainer(const LossFunction& loss, const Tensors& weights) : graph_(loss, weights) {}

  Explanation run() {
    for (size_t at = 0; at < graph_.size(); ++at)
      activations_.push_back(graph_.passes_gradients(at) ? diagnose_activation(graph_, at) : std::nullopt);
    std::vector<bool> used_by_any(graph_.size());
    std::vector<Term> terms;
    for (const auto& [name, value] : graph_.terms()) {
      terms.push_back(
          {name, value, graph_.behind(value, true), graph_.behind(value, false), graph_.cotangents(value)});
      follow(terms.back());
      terms.back().cotangents.clear();
      for (size_t at = 0; at < graph_.size(); ++at)
        used_by_any[at] = used_by_any[at] || terms.back().uses[at];
    }
    for (Explanation::Path& path : result_.paths) {
      if (used_by_any[graph_.find(graph_.weights()[path.parameter]).value()]) continue;
      path.finding = report({Cause::unused,
                             "No term reads these parameters. The loss may use a copy of them, or "
                             "values that left the graph through item() or a Variable."},
                            path.term, path.parameter);
    }
    // These come last, because they are often meant.
    for (const Term& term : terms) {
      for (size_t at = 0; at < graph_.size(); ++at) {
        if (term.reaches[at] && graph_.passes_gradients(at)) report_unlisted_inputs(term, at);
      }
    }
    result_.dot = to_dot(graph_, marked_);
    return std::move(result_);
  }

 private:
  struct Term {
    const std::string& name;
    const Tensor& value;
    std::vector<bool> uses, reaches;  ///< Which vertices its value depends on, and which its gradient reaches
    std::vector<Tensor> cotangents;
  };

  void follow(const Term& term) {
    result_.terms[term.name] = term.value.item();
    if (!std::isfinite(term.value.item())) report(non_finite("The value", term.value), term.name, {});
    for (const auto& [name, weight] : graph_.weights()) {
      const std::vector<int> orders = graph_.orders_from(weight);
      result_.paths.push_back(trace(term, name, orders));
      for (size_t at = 0; at < graph_.size(); ++at) {
        if (term.reaches[at] && orders[at] > 0 && activations_[at])
          report(*activations_[at], term.name, name);
      }
    }
  }

  Explanation::Path trace(const Term& term, const std::string& parameter, const std::vector<int>& orders) {
    const Tensor& gradient = term.cotangents[graph_.find(graph_.weights()[parameter]).value()];
    const std::vector<double> values = values_of(gradient);
    const std::optional<size_t> end = graph_.find(term.value);
    Explanation::Path path{term.name, parameter, end ? orders[*end] : 0};
    path.norm = norm_of(values);
    const auto blame = [&](const Diagnosis& diagnosis) {
      path.finding = report(diagnosis, term.name, parameter);
    };

    // Beside a path, stop_gradient is common and meant, while these two are often slips.
    if (const auto cut = last_cut(term, orders, {Cut::detached_gradient, Cut::new_leaf}))
      blame(diagnose_cut(graph_, *cut));
    if (!path.exists() && !path.finding) {
      std::optional<size_t> cut =
          last_cut(term, orders, {Cut::stop_gradient, Cut::no_grad, Cut::inside_rule, Cut::discrete});
      if (cut) blame(diagnose_cut(graph_, *cut));
    }
    if (!std::isfinite(path.norm)) blame(non_finite("The gradient", gradient));
    if (path.exists() && path.norm == 0 && !values.empty())
      blame(diagnose_zero(graph_, orders, term.cotangents));
    return path;
  }

  /// The cut of these kinds, between a weight and the term, that is nearest to the term.
  std::optional<size_t> last_cut(const Term& term, const std::vector<int>& orders,
                                 std::initializer_list<Cut> kinds) const {
    for (size_t at = graph_.size(); at-- > 0;) {
      const bool is_fed =
          std::ranges::any_of(graph_[at].inputs, [&](size_t input) { return orders[input] > 0; });
      if (is_fed && term.uses[at] && std::ranges::count(kinds, graph_[at].cut) > 0) return at;
    }
    return std::nullopt;
  }

  void report_unlisted_inputs(const Term& term, size_t at) {
    for (const Tensor& input : graph_[at].result.node().inputs) {
      if (!input.tracked() || input.node().attributes.variable == nullptr || graph_.find(input)) continue;
      report({Cause::unlisted_parameter,
              "The loss depends on these parameters, which are not among the weights that "
              "it was given. They are copies, or need an optimiser of their own. If they have "
              "one, as a critic does in an actor's loss, nothing is wrong."},
             term.name, input.node().attributes.label);
    }
  }

  Diagnosis non_finite(const char* what, const Tensor& x) const {
    const Tensor source = non_finite_source(x);
    if (!source.defined()) return {Cause::not_finite, text(what, " is too large to measure.")};
    return {Cause::not_finite, text(what, " is not finite. ", graph_.recording().non_finite_story(x)),
            graph_.find(source)};
  }

  /// One cause is one finding, however many paths it affects.
  size_t report(const Diagnosis& diagnosis, const std::string& term, const std::string& parameter) {
    std::vector<Explanation::Finding>& findings = result_.findings;
    const size_t index =
        std::ranges::find(findings, diagnosis.message, &Explanation::Finding::message) - findings.begin();
    if (index == findings.size()) findings.push_back({diagnosis.cause, diagnosis.message});
    const auto add = [](std::vector<std::string>& names, const std::string& name) {
      if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
    };
    add(findings[index].terms, term);
    add(findings[index].parameters, parameter);
    if (diagnosis.vertex) marked_.push_back(*diagnosis.vertex);
    return index;
  }

  Graph graph_;
  std::vector<std::optional<Diagnosis>> activations_;
  Explanation result_;
  std::vector<size_t> marked_;
};

}  // namespace
}  // namespace flow

Explanation explain(const LossFunction& loss, const Tensors& weights) {
  const NoGrad recording(false);
  return flow::Explainer(loss, weights).run();
}

Explanation explain(const std::function<Tensor(const Tensors&)>& loss, const Tensors& weights) {
  return explain([&](const Tensors& given) { return Tensors{{"loss", loss(given)}}; }, weights);
}

}  // namespace pullback
