#include <algorithm>
#include <cmath>

#include <pullback/autodiff/check/blame.h>
#include <pullback/autodiff/check/compiled.h>
#include <pullback/engine/graph/diagnose.h>
#include <pullback/engine/graph/full_precision.h>

namespace pullback::check {
namespace {

std::span<const double> within(const Flat& flat, const Part& part) {
  return std::span(flat).subspan(part.begin, part.end - part.begin);
}

void compare_once(const Probe& probe, Search& search, const Site& site, bool is_single, Gradcheck& result) {
  const Flat &eager = site.gradient.values, compiled = probe.compiled_gradient(site.query);
  Flat errors(compiled.size());
  std::ranges::transform(compiled, eager, errors.begin(),
                         [](double a, double b) { return std::isnan(a) ? HUGE_VAL : std::abs(a - b); });
  if (const double whole = norm_of(std::span(eager).first(errors.size()));
      site.query.order() == 1 && whole > 0)
    result.compiled_error = norm_of(errors) / whole;

  result.failure.reset();
  for (const Part& part : probe.inputs()) {
    const std::span<const double> own = within(errors, part);
    if (norm_of(own) <= (is_single ? 1e-4 : 1e-10) * norm_of(within(eager, part))) continue;
    // A gradient whose terms cancel has only its rounding to go by, which is that of the next order's height.
    constexpr double kSingleOverDouble = 0x1p29;
    const double noise = Site(probe, search.along(site.query, {&part, 1}), /*fresh=*/true).gradient.noise;
    if (norm_of(own) <= noise * (is_single ? kSingleOverDouble : 1)) continue;

    const size_t at = part.begin + (std::ranges::max_element(own) - own.begin());
    Gradcheck::Failure& failure = result.failure.emplace(failure_at(probe, site.query.order(), at));
    const double weight = probe.has_one_output() ? site.query.point.back() : 1;
    failure.found = compiled[at] / weight;
    failure.expected = eager[at] / weight;
    failure.message =
        text("the derivative by ", part.name_of(at), " is ", precisely(failure.found), " when compiled in ",
             part.example.dtype(), ", but ", precisely(failure.expected), " when run eagerly in float64.");
    return;
  }
}

}  // namespace

void compare_compiled(const Probe& probe, Search& search, const Site& site, Gradcheck& result) {
  const bool is_single = std::ranges::any_of(
      probe.inputs(), [](const Part& part) { return part.example.dtype() == DType::float32; });
  if (is_single && site.query.order() > 1) return;
  const FullPrecision unrounded;  // A tolerance that allowed for bfloat16 would hide real faults.
  compare_once(probe, search, site, is_single, result);
  if (!result.failure || !is_single) return;
  // Float32 may fall on the other side of a kink, so a mismatch must last at points close by.
  for (const double nudge : Search::kNudges) {
    const auto beside = within_domain([&] {
      Gradcheck there;
      compare_once(probe, search, Site(probe, search.nudged(site.query, nudge), /*fresh=*/true), is_single,
                   there);
      return there;
    });
    if (!beside || beside->failure) continue;
    result.failure.reset();
    result.compiled_error = beside->compiled_error;
    result.notes.emplace_back(
        "Compiled float32 differs at this very point, as it does at a kink, but agrees beside it.");
    return;
  }
}

}  // namespace pullback::check
