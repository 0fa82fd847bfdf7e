#pragma once

#include <pullback/autodiff/check/differences.h>
#include <pullback/autodiff/check/probe.h>
#include <pullback/autodiff/gradcheck.h>
#include <pullback/engine/rng.h>
#include <pullback/kernels/error.h>

namespace pullback::check {

/// A height and its gradient, ready to be compared with differences in any direction.
struct Site {
  Site(const Probe& probe, Query asked, bool fresh = false)
      : query(std::move(asked)), run(probe.run(query, fresh)), gradient(probe.gradient(run)) {}

  /// The first element in this part whose derivative is not finite.
  std::optional<size_t> non_finite_in(const Part& part) const;

  Query query;
  Run run;
  Gradient gradient;
};

/// One comparison, with all that is needed to repeat it.
struct Trial {
  Query query;
  Flat direction;
  double by_rules = 0;
  Measurement measured{};

  /// The query, moved this many of the measurement's steps along the direction.
  Query moved(double steps) const;
};

/// The positions that are not 0.
std::vector<size_t> support(std::span<const double> weights);

/// What `look` finds at a point that the checker chose, or nothing if that is outside a domain which the
/// function guards with `check_finite`.
template <class Look>
auto within_domain(const Look& look) -> std::optional<decltype(look())> {
  try {
    return look();
  } catch (const NonFiniteError&) {
    return std::nullopt;
  }
}

/// Looks for a direction in which a function's rules and its differences disagree.
class Search {
 public:
  /// Where to try next if a point is rough. Each keeps to one side, in case it is on the edge of a domain.
  static constexpr double kNudges[] = {1e-3, -1e-3, 1e-2, -1e-2};

  Search(const Probe& probe, const GradcheckOptions& options);

  /// A query for the first order, and then one for each next order.
  const Query& first_query() const { return first_; }
  Query next_order(Query query) { return along(std::move(query), probe_.inputs()); }
  Query along(Query query, std::span<const Part> parts);
  Query nudged(Query query, double nudge);

  /// Tries each part in turn, and returns the first disagreement that no kink explains, narrowed to one
  /// partial derivative if that can be done.
  std::optional<Trial> disagreement(const Site& site);
  /// The trials that a kink did explain.
  const std::vector<Trial>& at_kinks() const { return at_kinks_; }

 private:
  void fill_randomly(Flat& flat, const Part& part);
  std::optional<Trial> disagreement(const Site& site, const Part& part);
  Trial compare(const Site& site, const Flat& direction) const;
  Trial narrowed(Trial trial) const;
  void bisect(Trial& trial, const std::function<std::span<double>(Trial&)>& weights) const;

  const Probe& probe_;
  double tolerance_;
  Rng rng_;
  Query first_;
  std::vector<Trial> at_kinks_;
};

}  // namespace pullback::check
