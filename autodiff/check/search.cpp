#include <algorithm>
#include <cmath>

#include <pullback/autodiff/check/search.h>
#include <pullback/engine/support/stream_key.h>

namespace pullback::check {
namespace {

using Verdict = Measurement::Verdict;

/// Steps are relative for large values, and absolute for small ones.
double scale_of(double x) { return std::isfinite(x) ? std::max(1.0, std::abs(x)) : 1; }

Query moved_by(Query query, const Flat& direction, double step) {
  for (size_t at = 0; at < direction.size(); ++at) query.point[at] += step * direction[at];
  return query;
}

}  // namespace

std::optional<size_t> Site::non_finite_in(const Part& part) const {
  for (size_t at = part.begin; at < part.end; ++at) {
    if (!std::isfinite(gradient.values[at]) || !std::isfinite(gradient.height)) return at;
  }
  return std::nullopt;
}

Query Trial::moved(double steps) const { return moved_by(query, direction, steps * measured.step); }

std::vector<size_t> support(std::span<const double> weights) {
  std::vector<size_t> positions;
  for (size_t at = 0; at < weights.size(); ++at) {
    if (weights[at] != 0) positions.push_back(at);
  }
  return positions;
}

Search::Search(const Probe& probe, const GradcheckOptions& options)
    : probe_(probe),
      tolerance_(options.tolerance),
      rng_(stream_key(options.seed, "gradcheck")),
      first_{probe.origin()} {
  // Under a cotangent of 1, a rule that forgets to multiply by it would be right. A half rounds nothing.
  if (probe.has_one_output()) {
    first_.point.back() = 0.5;
  } else {
    fill_randomly(first_.point, probe.cotangent());
  }
}

// It keeps away from 0, so that no element goes unchecked.
void Search::fill_randomly(Flat& flat, const Part& part) {
  for (size_t at = part.begin; at < part.end; ++at) {
    const double size = rng_.uniform(0.5, 1.5);
    flat[at] = rng_.integer(2) == 0 ? size : -size;
  }
}

Query Search::along(Query query, std::span<const Part> parts) {
  Flat& direction = query.directions.emplace_back(query.point.size());
  for (const Part& part : parts) fill_randomly(direction, part);
  return query;
}

Query Search::nudged(Query query, double nudge) {
  for (double& x : std::span(query.point).first(probe_.cotangent().begin))
    x += nudge * rng_.uniform(0.1, 1) * scale_of(x);
  return query;
}

std::optional<Trial> Search::disagreement(const Site& site) {
  // A rule must stay differentiable in its cotangent too, or it would fail inside a larger function.
  for (const Part& part : site.query.order() == 1 ? probe_.inputs() : std::span(probe_.parts())) {
    if (part.begin == part.end || site.non_finite_in(part)) continue;
    if (std::optional<Trial> trial = disagreement(site, part)) return trial;
  }
  return std::nullopt;
}

// A kink is gone from a point close by, and a wrong rule is not.
std::optional<Trial> Search::disagreement(const Site& site, const Part& part) {
  Flat direction(site.query.point.size());
  fill_randomly(direction, part);
  for (size_t at = part.begin; at < part.end; ++at) direction[at] *= scale_of(site.query.point[at]);
  const Trial here = compare(site, direction);
  if (here.measured.verdict == Verdict::agrees) return std::nullopt;
  // Many kinks can cancel by chance, so one element must look smooth too.
  if (here.measured.verdict == Verdict::differs) {
    if (Trial single = narrowed(here); single.measured.verdict == Verdict::differs) return single;
  }
  Trial latest = here;
  for (const double nudge : kNudges) {
    const auto beside = within_domain([&] { return Site(probe_, nudged(site.query, nudge)); });
    if (!beside || beside->non_finite_in(part)) continue;
    latest = compare(*beside, direction);
    if (latest.measured.verdict != Verdict::agrees) continue;
    at_kinks_.push_back(here);
    return std::nullopt;
  }
  return narrowed(latest);
}

Trial Search::compare(const Site& site, const Flat& direction) const {
  Claim claim{site.gradient.height, 0, 0, site.gradient.noise};
  for (const size_t at : support(direction)) {
    const double share = direction[at] * site.gradient.values[at];
    claim.slope += share;
    claim.scale = std::hypot(claim.scale, share);
  }
  const auto height = [&](double step) {
    const Query moved = moved_by(site.query, direction, step);
    return within_domain([&] { return probe_.run(moved).height.item(); }).value_or(std::nan(""));
  };
  return {site.query, direction, claim.slope, measure_slope(height, claim, tolerance_)};
}

Trial Search::narrowed(Trial trial) const {
  bisect(trial, [](Trial& t) { return std::span(t.direction); });
  for (size_t i = 0; i < trial.query.directions.size(); ++i)
    bisect(trial, [i](Trial& t) { return std::span(t.query.directions[i]); });
  bisect(trial, [&](Trial& t) { return std::span(t.query.point).subspan(probe_.cotangent().begin); });
  return trial;
}

// Zeroes half of the weights that are left, for as long as the disagreement survives that.
void Search::bisect(Trial& trial, const std::function<std::span<double>(Trial&)>& weights) const {
  const auto survives_without = [&](std::span<const size_t> dropped) {
    Trial smaller = trial;
    for (const size_t at : dropped) weights(smaller)[at] = 0;
    smaller = compare(Site(probe_, smaller.query), smaller.direction);
    const bool survives = smaller.measured.verdict != Verdict::agrees;
    if (survives) trial = std::move(smaller);
    return survives;
  };
  for (std::vector<size_t> left = support(weights(trial)); left.size() > 1; left = support(weights(trial))) {
    const size_t half = left.size() / 2;
    if (!survives_without(std::span(left).subspan(half)) && !survives_without(std::span(left).first(half)))
      return;
  }
}

}  // namespace pullback::check
