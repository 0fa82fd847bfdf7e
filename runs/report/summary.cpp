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
  std::vector<double> mean, low, high, margin, count;
};

Band band_of(const std::vector<Curves>& runs, const std::string& name, const std::vector<double>& steps) {
  std::vector<std::vector<double>> points(steps.size());
  for (const Curves& run : runs) {
    const std::vector<double> values = resampled(run, name, steps);
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::isfinite(values[i])) points[i].push_back(values[i]);
    }
  }
  Band band;
  for (std::vector<double>& values : points) {
    band.count.push_back(static_cast<double>(values.size()));
    if (values.empty()) values.push_back(std::nan(""));
    const Interval interval = confidence_interval(values);
    band.mean.push_back(interval.mean);
    band.margin.push_back(interval.high - interval.mean);
    band.low.push_back(std::ranges::min(values));
    band.high.push_back(std::ranges::max(values));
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

/// A curve has a point wherever the longest run has one.
Band band_of(const std::vector<Curves>& runs, const Curves& longest, const Curves::Metric& metric) {
  Band band = band_of(runs, metric.name, longest.steps);
  for (size_t i = 0; i < band.mean.size(); ++i)
    band.mean[i] = std::isfinite(metric.values[i]) ? band.mean[i] : metric.values[i];
  return band;
}

Json metric_of(const std::string& name, const Band& band, bool is_alone) {
  Json metric{{"name", shortened(name, 80)}, {"mean", numbers(band.mean)}};
  if (!is_alone)
    metric.update({{"low", numbers(band.low)},
                   {"high", numbers(band.high)},
                   {"margin", numbers(band.margin)},
                   {"count", numbers(band.count)}});
  return metric;
}

/// Each run's table of this name. Older runs have none.
std::vector<Curves> tables_of(const Group& group,
                              std::filesystem::path (*path_of)(const std::filesystem::path&),
                              size_t most_values) {
  std::vector<Curves> tables;
  for (const Group::Run& run : group.runs)
    tables.push_back(exists(path_of(run.folder)) ? read_curves(path_of(run.folder), most_values) : Curves());
  return tables;
}

/// When these steps were reached, on average.
Json seconds_at(const std::vector<Curves>& timings, const std::vector<double>& steps) {
  return numbers(band_of(timings, "seconds", steps).mean);
}

Json evaluation_of(const Group& group, const std::vector<Curves>& timings, size_t most_values) {
  const std::vector<Curves> runs = tables_of(group, evaluation_path, most_values);
  const Curves& fullest =
      *std::ranges::max_element(runs, {}, [](const Curves& run) { return run.steps.size(); });
  return {{"steps", numbers(fullest.steps)},
          {"seconds", seconds_at(timings, fullest.steps)},
          {"metrics",
           Json::array({metric_of("return", band_of(runs, "return", fullest.steps), runs.size() == 1)})}};
}

Json summary_of(const Group& group, size_t most_values) {
  const bool is_alone = group.runs.size() == 1;
  const size_t values_each =
      is_alone ? most_values : std::min(most_values / 5, kValuesInMemory / group.runs.size());
  std::vector<Curves> runs;
  for (const Group::Run& run : group.runs) runs.push_back(read_curves(metrics_path(run.folder), values_each));
  const Curves& longest = *std::ranges::max_element(runs, {}, last_step);
  const std::string score = score_name(longest);
  const std::vector<Curves> timings = tables_of(group, timing_path, values_each);

  Json metrics = Json::array(), settings = Json::array(), listed = Json::array();
  Trend trend = trend_of({}, {});
  for (const Curves::Metric& metric : longest.metrics) {
    const Band band = band_of(runs, longest, metric);
    if (metric.name == score) trend = trend_of(longest.steps, band.mean);
    metrics.push_back(metric_of(metric.name, band, is_alone));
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
          {"seconds", seconds_at(timings, longest.steps)},
          {"evaluation", evaluation_of(group, timings, values_each / 10)},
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
