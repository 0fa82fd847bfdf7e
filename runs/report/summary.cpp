#include <algorithm>
#include <cmath>

#include <pullback/engine/files/files.h>
#include <pullback/runs/files/metrics_file.h>
#include <pullback/runs/folder.h>
#include <pullback/runs/report/curves.h>
#include <pullback/runs/report/summary.h>
#include <pullback/runs/statistics.h>

namespace pullback::report {
namespace {

constexpr size_t kValuesOnPage = 60'000, kValuesInMemory = 2'000'000, kListedRuns = 32;

/// A run's metric at the given steps: on the line between its two nearest values, or NaN beyond them all.
std::vector<double> resampled(const Curves& run, const std::string& name, const std::vector<double>& steps) {
  std::vector<double> values(steps.size(), std::nan(""));
  const Curves::Metric* metric = run.find(name);
  std::optional<size_t> before;
  for (size_t point = 0, next = 0; metric != nullptr && point < run.steps.size(); ++point) {
    const double at = run.steps[point], value = metric->values[point];
    if (!std::isfinite(value)) continue;
    for (; next < steps.size() && steps[next] <= at; ++next) {
      if (steps[next] == at) {
        values[next] = value;
      } else if (before) {
        values[next] =
            std::lerp(value, metric->values[*before], (at - steps[next]) / (at - run.steps[*before]));
      }
    }
    before = point;
  }
  return values;
}

struct Band {
  std::vector<double> mean, low, high, count;
};

/// It has a point wherever the longest run has one.
Band band_of(const std::vector<Curves>& runs, const Curves& longest, const Curves::Metric& metric) {
  Band band{metric.values, metric.values, metric.values, std::vector<double>(longest.steps.size(), 1)};
  for (const Curves& run : runs) {
    if (&run == &longest) continue;
    const std::vector<double> values = resampled(run, metric.name, longest.steps);
    for (size_t i = 0; i < values.size(); ++i) {
      if (!std::isfinite(values[i])) continue;
      band.mean[i] += (values[i] - band.mean[i]) / ++band.count[i];
      band.low[i] = std::min(band.low[i], values[i]);
      band.high[i] = std::max(band.high[i], values[i]);
    }
  }
  return band;
}

/// A curriculum changes its tasks as the student learns, so only its tests show progress.
std::string score_name(const Curves& curves) {
  const Curves::Metric* tests = curves.find("target_return");
  return tests != nullptr && std::ranges::any_of(tests->values, [](double x) { return std::isfinite(x); })
             ? tests->name
             : "return";
}

double last_step(const Curves& run) { return run.steps.empty() ? 0 : run.steps.back(); }

Json summary_of(const Group& group, size_t most_values) {
  const bool is_alone = group.runs.size() == 1;
  const size_t values_each =
      is_alone ? most_values : std::min(most_values / 4, kValuesInMemory / group.runs.size());
  std::vector<Curves> runs;
  for (const Group::Run& run : group.runs) runs.push_back(read_curves(metrics_path(run.folder), values_each));
  const Curves& longest = *std::ranges::max_element(runs, {}, last_step);
  const std::string score = score_name(longest);

  Json metrics = Json::array(), settings = Json::array(), listed = Json::array();
  Trend trend = trend_of({}, {});
  for (const Curves::Metric& metric : longest.metrics) {
    const Band band = band_of(runs, longest, metric);
    if (metric.name == score) trend = trend_of(longest.steps, band.mean);
    metrics.push_back({{"name", shortened(metric.name, 80)}, {"mean", numbers(band.mean)}});
    if (!is_alone)
      metrics.back().update(
          {{"low", numbers(band.low)}, {"high", numbers(band.high)}, {"count", numbers(band.count)}});
  }
  std::vector<double> finals;
  for (size_t i = 0; i < runs.size(); ++i) {
    const Curves::Metric* metric = runs[i].find(score);
    const double last = metric != nullptr ? trend_of(runs[i].steps, metric->values).last : std::nan("");
    if (std::isfinite(last)) finals.push_back(last);
    if (i >= kListedRuns) continue;
    listed.push_back({{"folder", shortened(as_seen_from_here(group.runs[i].folder).string())},
                      {"seed", shortened(group.runs[i].seed)},
                      {"steps", number(last_step(runs[i]))},
                      {"last", number(last)}});
  }
  for (const auto& [name, value] : group.settings)
    settings.push_back(Json::array({shortened(name), shortened(value)}));
  const Interval last =
      finals.empty() ? Interval{trend.last, trend.last, trend.last} : confidence_interval(finals);
  return {{"label", shortened(group.label)},
          {"settings", settings},
          {"count", runs.size()},
          {"runs", listed},
          {"score",
           {{"name", score},
            {"verdict", trend.verdict},
            {"first", number(trend.first)},
            {"last", number(last.mean)},
            {"margin", number(last.high - last.mean)}}},
          {"steps", numbers(longest.steps)},
          {"rows_per_point", longest.rows_per_point},
          {"metrics", std::move(metrics)},
          {"metrics_left_out", longest.metrics_left_out}};
}

}  // namespace

Json summarize(const std::vector<Group>& groups) {
  Json all = Json::array();
  for (const Group& group : groups) all.push_back(summary_of(group, kValuesOnPage / groups.size()));
  return all;
}

}  // namespace pullback::report
