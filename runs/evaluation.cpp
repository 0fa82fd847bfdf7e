#include <algorithm>
#include <charconv>
#include <utility>

#include <pullback/algos/evaluate_several.h>
#include <pullback/engine/support/counts.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/runs/evaluation.h>
#include <pullback/runs/files/best_policy.h>
#include <pullback/runs/report/curves.h>

namespace pullback {
namespace {

constexpr int64_t kPoints = 10, kStepsForOneScored = 22;  // With room for what else it costs, a twentieth
constexpr const char *kBest = "best.", *kBestSteps = "best_steps";

std::map<int64_t, Tensors> by_step(const Tensors& file, int64_t last_step) {
  std::map<int64_t, Tensors> kept;
  for (const auto& [name, value] : file) {
    int64_t steps = 0;
    const char* const dot = std::from_chars(name.data(), name.data() + name.size(), steps).ptr;
    if (*dot == '.' && steps <= last_step) kept[steps].add(dot + 1, value);
  }
  return kept;
}

/// By three standard errors, which a few episodes cannot give.
bool is_clearly_above(const Evaluation& a, const Evaluation& b) {
  constexpr int64_t kFewestEpisodes = 5;
  const auto squared_error = [](const Evaluation& x) {
    return x.return_std * x.return_std / static_cast<double>(x.episodes - 1);
  };
  return std::min(a.episodes, b.episodes) >= kFewestEpisodes &&
         a.mean_return - b.mean_return > 3 * std::sqrt(squared_error(a) + squared_error(b));
}

/// At the end of training, or 0 if no episode ever ended.
int64_t usual_length(const std::filesystem::path& folder) {
  const report::Curves curves = report::read_curves(metrics_path(folder), report::Curves::kMostPoints);
  const report::Curves::Metric* lengths = curves.find("length");
  const double last = lengths != nullptr ? report::trend_of(curves.steps, lengths->values).last : 0;
  return last >= 1 ? as_count(std::ceil(last)) : 0;
}

/// Calls `f` while the learner has these weights.
template <class F>
auto with_weights(Learner& learner, const Tensors& weights, const F& f) {
  const Variables learned = learner.learned();
  return without_changing(learned, [&] {
    assign(learned, weights.map([&](const std::string& name, const Tensor& x) {
      return x.to(learned[name].device());
    }));
    return f();
  });
}

}  // namespace

RunEvaluation::RunEvaluation(Algorithm& algorithm, const TrainOptions& options, std::filesystem::path folder,
                             int64_t steps)
    : algorithm_(algorithm),
      options_(options),
      folder_(std::move(folder)),
      writes_(!folder_.empty() && algorithm.traits().ranks.is_first()),
      interval_(options.evaluation.every > 0 ? options.evaluation.every
                                             : (options.steps + kPoints - 1) / kPoints) {
  const EvaluationOptions& asked = options.evaluation;
  if (!is_live(asked)) {
    if (writes_ && exists(unscored_path(folder_)))
      unscored_ = by_step(TensorFile::load(unscored_path(folder_)).tensors, steps);
    return;
  }
  if (writes_) file_.emplace(evaluation_path(folder_), steps);
  const EnvironmentType& type = asked.environment;
  if (steps < options.steps)
    envs_ = type.make(
        std::max<int64_t>(type.fixed_count, type.is_plentiful ? std::min<int64_t>(asked.episodes, 64) : 1));
}

std::optional<double> RunEvaluation::note_row(int64_t earlier_steps, int64_t steps) {
  constexpr int64_t kLongestWithoutLimit = 10'000;
  if (steps / interval_ == earlier_steps / interval_ && steps < options_.steps) return std::nullopt;
  const EvaluationOptions& asked = options_.evaluation;
  if (!is_live(asked)) {
    if (writes_) unscored_[steps] = frozen(algorithm_.learner().learned());
    has_changed_ = writes_;
    return std::nullopt;
  }
  Envs& envs = envs_.value();
  const int64_t longest = std::max(envs.spec().max_steps, kLongestWithoutLimit);
  const Evaluation score = evaluate_several({algorithm_.learner().policy()}, envs,
                                            {asked.episodes, stream_key(asked.seed, "evaluation in training"),
                                             (asked.episodes + 1) * envs.spec().count * longest})[0];
  if (score.episodes < asked.episodes)
    fail<InputError>("evaluation's episodes do not end within ", longest,
                     " steps; give the environment a time limit");
  record(steps, score);
  return score.mean_return;
}

void RunEvaluation::record(int64_t steps, const Evaluation& score) {
  if (!file_ || score.episodes == 0) return;
  file_->append(
      {{"steps", steps}, {"episodes", score.episodes}},
      {{"return", score.mean_return}, {"return_std", score.return_std}, {"length", score.mean_length}});
}

void RunEvaluation::save(bool is_finished) {
  if (file_) file_->sync();
  if (!std::exchange(has_changed_, false)) return;
  TensorFile file;
  for (const auto& [steps, weights] : unscored_) file.tensors.add_all(weights, text(steps, '.'));
  if (is_finished) {
    const Checkpoint best = Checkpoint::load(best_path(folder_));
    file.tensors.add(kBestSteps, best.run["steps"]);
    file.tensors.add_all(best.agent, kBest);
  }
  file.save(unscored_path(folder_));
}

void RunEvaluation::finish() {
  if (!writes_ || !exists(unscored_path(folder_))) return;
  const Tensors file = TensorFile::load(unscored_path(folder_)).tensors;
  const std::map<int64_t, Tensors> kept = by_step(file, INT64_MAX);
  if (kept.empty() || !file.contains(kBestSteps)) return;
  // The latest go first, in case there is not time for all.
  std::vector<std::pair<int64_t, Tensors>> all(kept.rbegin(), kept.rend());
  const int64_t best_steps = as_count(file[kBestSteps].item());
  if (!kept.contains(best_steps)) all.emplace(all.begin() + 1, best_steps, file.under(kBest));
  Learner& learner = algorithm_.learner();
  std::vector<Policy> policies;
  for (const auto& [steps, weights] : all)
    policies.push_back(with_weights(learner, weights, [&] { return learner.policy(); }));

  const EvaluationOptions& asked = options_.evaluation;
  const int64_t length = usual_length(folder_), latest = kept.rbegin()->first;
  const int64_t steps =
      length > 0 ? std::min(latest, latest - kept.begin()->first + interval_) / kStepsForOneScored : 0;
  const EnvironmentType& type = asked.environment;
  // Few enough that those which wait for the last episode take little of the time
  const int64_t count = type.fixed_count > 0
                            ? type.fixed_count
                            : std::clamp<int64_t>(steps / std::max<int64_t>(length, 1) / kPoints, 1, 16);
  std::vector<Evaluation> scores(policies.size());
  if (count * length < steps) {
    Envs envs = type.is_plentiful ? type.make(count) : algorithm_.envs().lend(count);
    scores = evaluate_several(
        policies, envs, {asked.episodes, stream_key(asked.seed, "evaluation in training"), steps, length});
  }

  file_.emplace(evaluation_path(folder_), kept.begin()->first - 1);
  size_t best = std::ranges::find(all, best_steps, [](const auto& each) { return each.first; }) - all.begin();
  const Evaluation& incumbent = scores[best];
  for (size_t i = all.size(); i-- > 0;) {
    if (kept.contains(all[i].first)) record(all[i].first, scores[i]);
    if (is_clearly_above(scores[i], incumbent) && scores[i].mean_return >= scores[best].mean_return) best = i;
  }
  file_->sync();
  if (all[best].first != best_steps) {
    BestPolicy overruled(best_path(folder_), options_.metadata);
    with_weights(learner, all[best].second, [&] {
      overruled.keep(learner, all[best].first, scores[best].mean_return);
      return true;
    });
    overruled.save(learner, all[best].first);
  }
  remove(unscored_path(folder_));
}

}  // namespace pullback
