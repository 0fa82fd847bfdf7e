#include <algorithm>

#include <pullback/algos/collect.h>
#include <pullback/algos/evaluate_several.h>
#include <pullback/engine/support/interrupt.h>

namespace pullback {
namespace {

class TurnTaker final : public Actor {
 public:
  TurnTaker(const std::vector<Policy>& policies, const BatchSpec& spec, const EpisodeBudget& budget)
      : policies_(policies),
        budget_(budget),
        steps_left_(budget.steps / spec.count),
        longest_(budget.usual_length),
        playing_(spec.count),
        ended_(policies.size()),
        actions_(spec.count * spec.action.size()),
        scratch_(policies[0].scratch_size()) {
    for (Playing& episode : playing_) begin(episode);
  }

  Tensor act(const Tensor& observations) override {
    const Tensor seen = observations.to(Device::cpu());
    const size_t width = seen.shape()[1], size = actions_.size() / playing_.size();
    for (size_t i = 0; i < playing_.size(); ++i) {
      const Policy& policy = policies_[playing_[i].policy];
      scratch_.resize(std::max(scratch_.size(), policy.scratch_size()));
      if (policy.step(seen.data<float>().subspan(i * width, width), playing_[i].state,
                      std::span(actions_).subspan(i * size, size), scratch_) != Policy::Status::ok)
        fail<NonFiniteError>("an observation is too large for the policy");
    }
    return tensor(actions_, {std::ssize(playing_), static_cast<int64_t>(size)}, observations.device());
  }

  void observe(const Outcome& outcome) override {
    const Tensor rewards = outcome.rewards.to({}), terminated = outcome.terminated.to({}),
                 truncated = outcome.truncated.to({});
    --steps_left_;
    for (size_t i = 0; i < playing_.size(); ++i) {
      Playing& episode = playing_[i];
      const bool ends = terminated.data<bool>()[i], is_cut = truncated.data<bool>()[i];
      if (ends || is_cut) std::ranges::fill(episode.state, 0);
      if (!episode.counts || (ends && is_cut)) continue;
      episode.earned += rewards.data<float>()[i];
      longest_ = std::max(longest_, ++episode.steps);
      if (!ends && !is_cut) continue;
      ended_[episode.policy].add(episode.earned, episode.steps);
      begin(episode);
    }
  }

  bool ready() const override { return steps_left_ <= 0 || std::ranges::none_of(playing_, &Playing::counts); }

  Evaluation score_of(size_t policy) const {
    const auto is_unfinished = [&](const Playing& episode) {
      return episode.counts && episode.policy == policy;
    };
    return std::ranges::any_of(playing_, is_unfinished) ? Evaluation() : ended_[policy].result();
  }

 private:
  /// An environment that is no longer needed must still step, and its episodes do not count.
  struct Playing {
    size_t policy = 0;
    bool counts = false;
    std::vector<float> state{};
    int64_t steps = 0;
    double earned = 0;
  };

  void begin(Playing& episode) {
    const size_t policy = begun_ % policies_.size();
    const bool counts = begun_ < budget_.episodes * std::ssize(policies_) && longest_ < steps_left_;
    episode = {policy, counts, std::vector<float>(policies_[policy].state_size())};
    if (counts) ++begun_;
  }

  const std::vector<Policy>& policies_;
  EpisodeBudget budget_;
  int64_t steps_left_, longest_, begun_ = 0;
  std::vector<Playing> playing_;
  std::vector<detail::Tally> ended_;  ///< For each policy
  std::vector<float> actions_, scratch_;
};

}  // namespace

std::vector<Evaluation> evaluate_several(const std::vector<Policy>& policies, Envs& envs,
                                         const EpisodeBudget& budget) {
  TurnTaker players(policies, envs.spec(), budget);
  if (!players.ready()) envs.restart_for_scoring(budget.seed);
  for (Collector collector(envs, players); !players.ready(); poll_interrupter()) collector.collect();
  std::vector<Evaluation> scores;
  for (size_t policy = 0; policy < policies.size(); ++policy) scores.push_back(players.score_of(policy));
  return scores;
}

}  // namespace pullback
