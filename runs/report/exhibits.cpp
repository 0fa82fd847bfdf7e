#include <pullback/engine/support/names.h>
#include <pullback/runs/report/exhibits.h>
#include <pullback/runs/report/film.h>

namespace pullback::report {
namespace {

constexpr size_t kNumbersInFilms = 70'000, kMostScenes = 4, kMostTaskElements = 16;
constexpr size_t kMostLosses = 4, kMostPaths = 160, kMostFindings = 20, kLongestName = 80;

template <class T>
std::span<const T> at_most(size_t count, const std::vector<T>& items) {
  return std::span(items).first(std::min(count, items.size()));
}

template <class T>
Json task_elements(const std::vector<T>& task) {
  const std::span<const T> shown = at_most(kMostTaskElements, task);
  return numbers({shown.begin(), shown.end()});
}

Json scenes_of(const detail::Showcase& showcase) {
  Json scenes = Json::array();
  if (!showcase.stage) return scenes;
  const auto performances = at_most(kMostScenes, showcase.performances);
  for (const auto& [policy, task, unadapted] : performances) {
    const size_t share = kNumbersInFilms / performances.size() / (unadapted ? 2 : 1);
    scenes.push_back({{"task", task_elements(task)}, {"film", film(*showcase.stage, policy, task, share)}});
    if (unadapted) scenes.back()["unadapted"] = film(*showcase.stage, *unadapted, task, share);
  }
  return scenes;
}

}  // namespace

Json exhibit(const detail::Showcase& showcase) {
  Json shown{{"scenes", scenes_of(showcase)}};
  if (const auto& curve = showcase.adaptation) {
    shown["adaptation"] = {{"tasks", showcase.adapted_tasks},
                           {"mean", numbers(curve->returns)},
                           {"deviation", numbers(curve->return_stds)}};
  }
  if (const auto& target = showcase.target) {
    shown["target"] = {{"low", task_elements(target->low)},
                       {"high", task_elements(target->high)},
                       {"mean", task_elements(target->mean)},
                       {"deviation", task_elements(target->std)}};
  }
  return shown;
}

Json exhibit(const std::vector<ExplainedLoss>& losses) {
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
