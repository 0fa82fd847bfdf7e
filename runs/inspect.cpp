#include <algorithm>
#include <cmath>

#include <pullback/autodiff/grad.h>
#include <pullback/autodiff/record/recording.h>
#include <pullback/runs/inspect.h>
#include <pullback/runs/memory_limit.h>
#include <pullback/runs/op_cases.h>
#include <pullback/runs/run.h>

namespace pullback {
namespace {

std::vector<Loss> losses_of(Practice& practice, double progress, bool updated) {
  practice.learner().set_progress(progress);
  std::vector<Loss> losses = practice.collect_losses();
  if (losses.empty()) fail<InputError>("this learner does not define losses(), so it has nothing to inspect");
  if (updated) practice.learner().update();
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

std::vector<ExplainedLoss> explain_at(Practice& practice, double progress, const ExplainOptions& options) {
  std::vector<ExplainedLoss> all;
  for (const Loss& loss : losses_of(practice, progress, options.updated))
    all.push_back({loss.name, explain(loss.terms, loss.weights), options.plan ? plan_for(loss) : ""});
  return all;
}

}  // namespace

std::vector<CheckedCase> gradcheck_ops(int order, Device device) {
  std::vector<CheckedCase> all;
  for (const OpCase& row : op_cases(device))
    all.push_back({row.name, gradcheck(row.function, row.inputs, {.order = order, .compiled = true})});
  return all;
}

std::vector<CheckedCase> gradcheck(Practice& practice, int order) {
  std::vector<CheckedCase> all;
  for (const Loss& loss : losses_of(practice, /*progress=*/0, /*updated=*/true)) {
    require_memory(bytes_to_check(loss, order), /*runs=*/1, "a lower order, or smaller networks and batches");
    const Tensors terms = loss.terms(loss.weights);
    for (const std::string& name : terms.names()) {
      if (name != loss.name && !terms[name].tracked()) continue;  // A metric has no gradient to check.
      const auto term = [&](const Tensors& weights) { return loss.terms(weights)[name]; };
      all.push_back({name, gradcheck(term, loss.weights, {.order = order, .compiled = true})});
      if (name != loss.name) all.back().result.notes.clear();  // A single term need not reach every weight.
    }
  }
  return all;
}

std::vector<ExplainedLoss> explain(Practice& practice, const ExplainOptions& options) {
  return explain_at(practice, /*progress=*/0, options);
}

std::vector<ExplainedLoss> explain_run(const std::filesystem::path& folder, const ExplainOptions& options,
                                       Device device) {
  const Config config = run_config(folder);
  const std::unique_ptr<Practice> practice = build_practice(config, device);
  const auto steps = static_cast<double>(restore(*practice, folder).steps);
  // At the very end a schedule may be 0, which no update used.
  return explain_at(*practice, std::min(steps / static_cast<double>(config.steps), 0.99), options);
}

}  // namespace pullback
