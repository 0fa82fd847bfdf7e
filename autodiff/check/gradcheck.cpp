#include <algorithm>
#include <unordered_set>

#include <pullback/autodiff/check/blame.h>
#include <pullback/autodiff/check/compiled.h>
#include <pullback/engine/support/names.h>

namespace pullback {
namespace check {
namespace {

void validate(const GradcheckOptions& options) {
  if (options.order < 1 || options.order > GradcheckOptions::kMaxOrder)
    fail<InputError>("gradcheck: the order must be from 1 to ", GradcheckOptions::kMaxOrder, ", but is ",
                     options.order);
  if (!(options.tolerance > 0 && options.tolerance < 1))
    fail<InputError>("gradcheck: the tolerance must be between 0 and 1, but is ", options.tolerance);
}

void require_repeatable(const Probe& probe) {
  if (same_values(probe.first_run().output, probe.run({probe.origin()}, /*fresh=*/true).output)) return;
  fail("gradcheck: two calls with the same inputs gave different outputs. The function must not change ",
       "what it reads, a CustomOp must write all of its output, and only random numbers from a Generator ",
       "can be held fixed");
}

std::vector<std::string> inputs_with_no_path(const Run& run) {
  const std::vector<Recording::Step>& steps = run.recording.steps();
  std::unordered_set<const Node*> reached{&run.output.node()};
  for (size_t index = steps.size(); index-- > 0;) {
    const Node& node = steps[index].result.node();
    if (steps[index].cut != Cut::none || !reached.contains(&node)) continue;
    for (const Tensor& input : node.inputs) reached.insert(&input.node());
  }
  std::vector<std::string> names;
  for (const Tensor& leaf : run.leaves) {
    if (!reached.contains(&leaf.node())) names.push_back(leaf.node().attributes.label);
  }
  return names;
}

std::vector<std::string> notes_on(const Probe& probe, const std::vector<std::string>& unreached) {
  const std::vector<Recording::Step>& steps = probe.first_run().recording.steps();
  std::vector<std::string> notes;
  if (probe.holds_constants() && std::ranges::count(steps, Cut::detached_gradient, &Recording::Step::cut) > 0)
    notes.emplace_back("A gradient that is taken with create_graph = false was held constant.");
  if (!unreached.empty()) notes.push_back("There is no path to the output from " + join(unreached) + '.');
  return notes;
}

std::optional<Gradcheck::Failure> failure_in(const Probe& probe, Search& search, Site& site,
                                             double tolerance) {
  for (const Part& part : probe.parts()) {
    if (const auto at = site.non_finite_in(part)) return blame_non_finite(probe, site, *at);
  }
  const std::optional<Trial> trial = search.disagreement(site);
  return trial ? std::optional(blame_disagreement(probe, *trial, tolerance)) : std::nullopt;
}

Gradcheck check_all(Function f, std::vector<Tensor> inputs, const std::vector<std::string>& names,
                    const GradcheckOptions& options) {
  validate(options);
  const NoGrad recording(false);
  const Probe probe(std::move(f), std::move(inputs), names, options.hold_constants);
  require_repeatable(probe);
  Search search(probe, options);
  const std::vector<std::string> unreached = inputs_with_no_path(probe.first_run());
  Gradcheck result{.order = options.order, .notes = notes_on(probe, unreached)};
  for (Query query = search.first_query(); query.order() <= options.order && result.passed();
       query = search.next_order(query)) {
    Site site(probe, query);
    result.failure = failure_in(probe, search, site, options.tolerance);
    if (options.compiled && result.passed()) compare_compiled(probe, search, site, result);
  }
  if (result.passed() && unreached.size() == probe.inputs().size()) {
    fail("gradcheck: no input has a path to the output, so there is no derivative to check. The function ",
         "must compute from its arguments, and not from the tensors or variables that they are copies of");
  }
  for (const Trial& trial : search.at_kinks()) {
    const std::optional<std::string> op = op_at_kink(probe, trial);
    if (op && std::ranges::count(result.kinks, *op) == 0) result.kinks.push_back(*op);
  }
  // It may be inside a user's op, or be the edge of a domain.
  if (result.kinks.empty() && !search.at_kinks().empty()) result.kinks.emplace_back("the function");
  return result;
}

}  // namespace
}  // namespace check

Gradcheck gradcheck(const std::function<Tensor(const Tensors&)>& f, const Tensors& inputs,
                    const GradcheckOptions& options) {
  std::vector<Tensor> values;
  for (const auto& [name, value] : inputs) values.push_back(value);
  const auto by_name = [&](const std::vector<Tensor>& xs) {
    return f(inputs.map([x = xs.begin()](const std::string&, const Tensor&) mutable { return *x++; }));
  };
  return check::check_all(by_name, values, inputs.names(), options);
}

Gradcheck gradcheck(const std::function<Tensor(const std::vector<Tensor>&)>& f,
                    const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  std::vector<std::string> names;
  for (size_t i = 0; i < inputs.size(); ++i) names.push_back(text('x', i));
  return check::check_all(f, inputs, names, options);
}

Gradcheck gradcheck(const std::function<Tensor(const Tensor&)>& f, const Tensor& input,
                    const GradcheckOptions& options) {
  return check::check_all([&](const std::vector<Tensor>& xs) { return f(xs[0]); }, {input}, {"x"}, options);
}

std::ostream& operator<<(std::ostream& out, const Gradcheck& result) {
  if (result.failure) {
    out << "Failed at order " << result.failure->order << ": " << result.failure->message;
  } else {
    out << "Passed to order " << result.order << '.';
  }
  if (!result.kinks.empty())
    out << " No derivative exists at a kink of " << join(result.kinks)
        << ", so the rules were checked beside it.";
  for (const std::string& note : result.notes) out << ' ' << note;
  return out;
}

}  // namespace pullback
