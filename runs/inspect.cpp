#include <algorithm>
#include <cmath>

#include <pullback/autodiff/grad.h>
#include <pullback/autodiff/record/recording.h>
#include <pullback/engine/support/memory_limit.h>
#include <pullback/runs/inspect.h>

namespace pullback {
namespace {

std::vector<Loss> losses_of(Algorithm& algorithm, double progress, bool updated) {
  algorithm.learner().set_progress(progress);
  std::vector<Loss> losses = algorithm.collect_losses();
  if (losses.empty()) fail<InputError>("this learner does not define losses(), so it has nothing to inspect");
  if (updated) algorithm.learner().update();
  return losses;
}

/// A check keeps every value, in float64, and each order has about four times those of the one before.
double bytes_to_check(const Loss& loss, int order) {
  Recording recording;
  const Watcher::Scope watching(recording);
  loss.terms(loss.weights);
  double values = 0;
  for (const Recording::Step& step : recording.steps()) values += static_cast<double>(step.result.count());
  return sizeof(double) * values * std::pow(4, order);
}

std::string plan_for(const Loss& loss) {
  std::ostringstream listing;
  compile([&] { return grad(loss.terms(loss.weights)[loss.name], loss.weights, {.allow_unused = true}); },
          {.listing = &listing})();
  return listing.str();
}

}  // namespace

std::vector<CheckedCase> gradcheck(Algorithm& algorithm, const GradcheckOptions& options) {
  std::vector<CheckedCase> all;
  for (const Loss& loss : losses_of(algorithm, /*progress=*/0, /*updated=*/true)) {
    require_memory(bytes_to_check(loss, options.order), "a lower order, or smaller networks and batches");
    const Tensors terms = loss.terms(loss.weights);
    for (const std::string& name : terms.names()) {
      if (name != loss.name && !terms[name].tracked()) continue;  // A metric has no gradient to check.
      const auto term = [&](const Tensors& weights) { return loss.terms(weights)[name]; };
      all.push_back({name, gradcheck(term, loss.weights, options)});
      if (name != loss.name) all.back().result.notes.clear();  // A single term need not reach every weight.
    }
  }
  return all;
}

Explanation explain(const Loss& loss) {
  Explanation explanation = explain(loss.terms, loss.weights);
  for (const auto& [recurrence, norms] : loss.through_time)
    explanation.follow_through_time(recurrence, norms);
  std::ranges::copy(loss.findings, std::back_inserter(explanation.findings));
  return explanation;
}

std::vector<ExplainedLoss> explain(Algorithm& algorithm, const ExplainOptions& options) {
  std::vector<ExplainedLoss> all;
  for (const Loss& loss : losses_of(algorithm, options.progress, options.updated))
    all.push_back({loss.name, explain(loss), options.plan ? plan_for(loss) : ""});
  return all;
}

}  // namespace pullback
