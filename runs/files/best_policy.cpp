#include <algorithm>

#include <pullback/engine/files/files.h>
#include <pullback/engine/ops.h>
#include <pullback/runs/files/best_policy.h>

namespace pullback {

BestPolicy::BestPolicy(std::filesystem::path file, std::map<std::string, std::string> metadata)
    : file_(std::move(file)), metadata_(std::move(metadata)) {
  if (!exists(file_)) return;
  try {
    score_ = Checkpoint::load(file_).run["score"].item();
  } catch (const Error& error) {
    fail<InputError>(error.what(), "\nTo resume without the best policy so far, remove ",
                     as_seen_from_here(file_).string());
  }
}

double BestPolicy::share_of_score(const Episodes& episodes) {
  constexpr double kFewestEpisodes = 20, kFewestSteps = 2000;
  return std::min(
      {static_cast<double>(episodes.count) / kFewestEpisodes, episodes.total_length / kFewestSteps, 1.0});
}

void BestPolicy::keep(const Learner& learner, int64_t steps, double score) {
  score_ = score;
  unsaved_ = {.agent = frozen(learner.learned()),
              .algorithm = {},
              .run = {{"steps", tensor(steps)}, {"score", tensor(score)}},
              .policy = learner.policy(),
              .settings = learner.settings(),
              .metadata = metadata_};
}

void BestPolicy::save(const Learner& learner, int64_t steps) {
  if (std::isnan(score_)) keep(learner, steps, score_);
  if (unsaved_) unsaved_->save(file_, FileKind::best);
  unsaved_.reset();
}

}  // namespace pullback
