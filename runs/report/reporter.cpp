#include <pullback/engine/support/interrupt.h>
#include <pullback/runs/folder.h>
#include <pullback/runs/report/details.h>
#include <pullback/runs/report/page.h>
#include <pullback/runs/report/reporter.h>

namespace pullback::report {
namespace {

Json messages(const std::vector<std::string>& all) {
  constexpr size_t kMostMessages = 20, kLongestMessage = 1000;
  Json list = Json::array();
  for (size_t i = 0; i < std::min(all.size(), kMostMessages); ++i)
    list.push_back(shortened(all[i], kLongestMessage));
  return list;
}

}  // namespace

void Reporter::attempt(const char* failure, const std::function<void()>& f) {
  try {
    f();
  } catch (const std::exception& error) {
    poll_interrupter();
    notes_.push_back(text(failure, ": ", error.what()));
  }
}

void Reporter::inspect(const std::function<std::vector<ExplainedLoss>()>& explain_all) {
  is_inspected_ = true;
  attempt("the report shows no gradients", [&] { losses_ = explain_all(); });
}

void Reporter::inspect(Learner& learner) {
  inspect([&] {
    std::vector<ExplainedLoss> all;
    for (const Loss& loss : learner.losses()) all.push_back({loss.name, explain(loss)});
    return all;
  });
}

std::string Reporter::details(Algorithm* algorithm, const Progress& progress) {
  Json all = Json::object();
  if (algorithm != nullptr) attempt("the report shows no episode", [&] { all = details_of(*algorithm); });
  // A run that stopped too suddenly to be inspected leaves that to a later report.
  const bool is_complete = !is_unfinished_ && (is_inspected_ || algorithm == nullptr);
  std::error_code missing;
  all.update(
      {{"steps", progress.steps},
       {"total_steps", progress.total_steps},
       {"metrics_bytes", is_complete ? static_cast<int64_t>(file_size(metrics_path(folder_), missing)) : -1},
       {"losses", details_of(losses_)},
       {"warnings", messages(progress.warnings)},
       {"notes", messages(notes_)}});
  return inert(all);
}

void Reporter::write(Algorithm* algorithm, const Progress& progress) {
  attempt("the run has no new report",
          [&] { write_page(group_runs({folder_}), details(algorithm, progress), report_path(folder_)); });
}

void Reporter::write_unfinished(const Progress& progress) {
  is_unfinished_ = true;
  write(nullptr, progress);
}

bool Reporter::is_written(int64_t steps) const {
  const DetailsLine details = read_details(report_path(folder_));
  return details.steps == steps && details.metrics_bytes >= 0;
}

}  // namespace pullback::report
