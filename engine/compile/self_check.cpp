#include <cmath>

#include <pullback/engine/compile/self_check.h>
#include <pullback/engine/ops.h>
#include <pullback/kernels/error.h>

namespace pullback::compiler {
namespace {

std::vector<double> numbers_of(const Tensor& x) {
  return cast(x.to(Device::cpu()), DType::float64).to_vector<double>();
}

bool is_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

/// How many elements either run changed, and how many of those are far apart, or finite in only one.
struct Tally {
  int64_t changed = 0, apart = 0, lost = 0;
};

/// Elements are measured against the usual change, since a step is far smaller than the weights that take it.
/// A lone number may be what is left of a cancellation, so it is measured against 1 too.
Tally tally(const Tensor& before, const Tensor& plain, const Tensor& fast) {
  constexpr double kShare = 0.01, kRounding = 1e-6;
  constexpr int64_t kFew = 16;
  const auto expected = numbers_of(plain), actual = numbers_of(fast);
  const auto old = before.defined() ? numbers_of(before) : std::vector<double>(expected.size());
  Tally counts;
  double squares = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (before.defined() && is_same(old[i], expected[i]) && is_same(old[i], actual[i])) continue;
    ++counts.changed;
    if (const double change = expected[i] - old[i]; std::isfinite(change)) squares += change * change;
  }
  const double scale = std::sqrt(squares / std::max(static_cast<double>(counts.changed), 1.0)) +
                       (counts.changed < kFew ? 1 : 0);
  for (size_t i = 0; i < expected.size(); ++i) {
    const double allowed = kShare * scale + kRounding * std::abs(expected[i]);
    counts.apart += is_same(expected[i], actual[i]) || std::abs(expected[i] - actual[i]) <= allowed ? 0 : 1;
    counts.lost += std::isfinite(expected[i]) == std::isfinite(actual[i]) ? 0 : 1;
  }
  return counts;
}

}  // namespace

Verdict compare_runs(const std::vector<Variable>& written, const TrialRun& plain, const TrialRun& fast) {
  const NoGrad constants;
  std::vector<Tensor> before(written.begin(), written.end());
  const auto outputs_of = [&](const TrialRun& run) {
    std::optional<std::vector<Tensor>> outputs = run();
    if (outputs) outputs->insert(outputs->begin(), written.begin(), written.end());
    for (size_t i = 0; i < written.size(); ++i) written[i].assign(before[i]);
    return outputs;
  };
  const auto expected = outputs_of(plain);
  if (!expected) return {false};
  const auto actual = outputs_of(fast);
  if (!actual) return {true, "they failed"};

  before.resize(expected->size());
  for (size_t i = 0; i < before.size(); ++i) {
    const auto [changed, apart, lost] = tally(before[i], (*expected)[i], (*actual)[i]);
    // A sign or a maximum may turn rounding into a large difference, but in fewer than one warp's share.
    if (16 * apart > changed || lost > 0)
      return {true, text(apart, " of ", changed, " elements of ",
                         i < written.size() ? text('\'', written[i].name(), '\'') : "a result", " differed")};
  }
  return {true};
}

}  // namespace pullback::compiler
