#include <pullback/engine/ops.h>
#include <pullback/runs/files/best_policy.h>

namespace pullback {

BestPolicy::BestPolicy(std::filesystem::path file, std::map<std::string, std::string> metadata)
    : file_(std::move(file)), metadata_(std::move(metadata)) {
  if (!exists(file_)) return;
  try {
    score_ = Checkpoint::load(file_).run["score"].item();
  } catch (const Error& error) {
    fail<InputError>(error.what(), "\nTo resume without the best policy so far, remove ", file_.string());
  }
}

bool BestPolicy::can_score(const Episodes& episodes) {
  constexpr int kFewestEpisodes = 20, kFewestSteps = 2000;
  return episodes.count >= kFewestEpisodes && episodes.total_length >= kFewestSteps;
}

void BestPolicy::offer(double score, const Learner& learner, int64_t steps) {
  if (std::isnan(score) || score < score_) return;
  score_ = score;
  keep(learner, steps);
}

void BestPolicy::save(const Learner& learner, int64_t steps) {
  if (std::isnan(score_)) keep(learner, steps);
  if (unsaved_) unsaved_->save(file_, FileKind::best);
  unsaved_.reset();
}

void BestPolicy::keep(const Learner& learner, int64_t steps) {
  unsaved_ = {.agent = frozen(learner.learned()),
              .practice = {},
              .run = {{"steps", tensor(steps)}, {"score", tensor(score_)}},
              .policy = learner.policy(),
              .metadata = metadata_};
}

}  // namespace pullback
