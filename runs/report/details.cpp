#include <pullback/engine/ops.h>
#include <pullback/engine/support/counts.h>
#include <pullback/engine/support/names.h>
#include <pullback/runs/report/animation.h>
#include <pullback/runs/report/details.h>

namespace pullback::report {
namespace {

constexpr size_t kNumbersInAnimations = 70'000, kMostScenes = 4, kMostTaskElements = 16;
constexpr size_t kMostLosses = 4, kMostPaths = 160, kMostFindings = 20, kLongestName = 80;

template <class T>
std::span<const T> at_most(size_t count, const std::vector<T>& items) {
  return std::span(items).first(std::min(count, items.size()));
}

Json task_elements(const Tensor& task) {
  return numbers(slice(task, 0, 0, kMostTaskElements).to_vector<double>());
}

/// The latest policy on each test task, or else on the environment's own. A meta-learner's plays before and
/// after adapting.
Json scenes_of(Algorithm& algorithm, const Tensors& summary) {
  Json scenes = Json::array();
  if (!algorithm.envs().can_draw()) return scenes;
  const Tensor tasks = summary.contains("test_tasks") ? slice(summary["test_tasks"], 0, 0, kMostScenes)
                                                      : zeros({1, 0}, DType::float64);
  const bool adapts = summary.contains("adaptation.steps");
  const size_t share = kNumbersInAnimations / tasks.shape()[0] / (adapts ? 2 : 1);
  const Policy policy = algorithm.learner().policy();
  for (int64_t i = 0; i < tasks.shape()[0]; ++i) {
    const Task task = cast(tasks[i], DType::float32).to_vector<float>();
    const Policy adapted =
        adapts ? algorithm.adapt(task, {as_count(summary["adaptation.steps"].item()), 0, /*measure=*/false})
                     .policy
               : policy;
    const std::shared_ptr<detail::AnyEnvironment> environment = algorithm.envs().lend_one_to_draw();
    // Stored pages have these keys.
    scenes.push_back(
        {{"task", task_elements(tasks[i])}, {"film", animate(*environment, adapted, task, share)}});
    if (adapts) scenes.back()["unadapted"] = animate(*environment, policy, task, share);
  }
  return scenes;
}

}  // namespace

Json details_of(Algorithm& algorithm) {
  const Tensors summary = algorithm.summary();
  Json shown{{"scenes", scenes_of(algorithm, summary)}};
  for (const auto& [name, value] : summary.under("adaptation.")) {
    shown["adaptation"][name] = value.rank() == 0 ? number(value.item()) : numbers(value.to_vector<double>());
  }
  for (const auto& [name, value] : summary.under("target.")) shown["target"][name] = task_elements(value);
  return shown;
}

Json details_of(const std::vector<ExplainedLoss>& losses) {
  Json all = Json::array();
  for (const ExplainedLoss& loss : at_most(kMostLosses, losses)) {
    const Explanation& explanation = loss.explanation;
    Json paths = Json::array(), findings = Json::array();
    for (const Explanation::Path& path : at_most(kMostPaths, explanation.paths)) {
      paths.push_back({{"term", shortened(path.term, kLongestName)},
                       {"parameter", shortened(path.parameter, kLongestName)},
                       {"order", path.order},
                       {"norm", number(path.norm)},
                       {"finding", path.finding ? *path.finding + 1 : 0}});
    }
    for (const Explanation::Finding& finding : at_most(kMostFindings, explanation.findings)) {
      findings.push_back({{"message", shortened(finding.message, 600)},
                          {"terms", shortened(join(finding.terms))},
                          {"parameters", shortened(join(finding.parameters))}});
    }
    all.push_back(
        {{"name", shortened(loss.name, kLongestName)},
         {"paths", paths},
         {"findings", findings},
         {"is_cut", explanation.paths.size() > kMostPaths || explanation.findings.size() > kMostFindings}});
  }
  return all;
}

}  // namespace pullback::report
