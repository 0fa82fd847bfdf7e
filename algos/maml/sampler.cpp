#include <pullback/algos/maml/baseline.h>
#include <pullback/algos/maml/sampler.h>

namespace pullback {

EpisodeSampler::EpisodeSampler(Envs envs, Network network, ActionHead head, const Tensors& weights,
                               MamlOptions options)
    : envs_(std::move(envs)),
      steps_(envs_.spec().max_steps),
      episodes_(envs_.spec().count),
      encoder_(as_seen_with(options, envs_.spec()).observation, options.normalize_observations,
               envs_.device()),
      network_(std::move(network)),
      head_(std::move(head)),
      options_(std::move(options)),
      weights_(variables(weights)),
      rollout_(steps_, as_seen_with(options_, envs_.spec()), head_.blank(weights_, 1, envs_.device())->mode(),
               zeros({1, head_.outputs()})),
      exploration_(0, "exploration", envs_.device()),
      noise_(draw_noise(), "noise"),
      is_running_(Variable::zeros({episodes_}, DType::boolean, envs_.device(), "is_running")),
      lengths_(Variable::zeros({episodes_}, DType::int32, envs_.device(), "lengths")) {}

Played EpisodeSampler::play(const MetaPolicy& policy, const Task& task, uint64_t seed) {
  std::vector<TaskAssignment> assignments;
  for (int64_t index = 0; index < episodes_; ++index) assignments.push_back({index, task});
  envs_.start_tasks(assignments, seed);
  exploration_.reseed(seed);
  begin_(policy.weights, policy.encoder_state);
  while (!ready()) collector_.collect();
  Played played = advantages_(policy.usual_return, max(cast(cut_short(), DType::int32)).item() > 0);
  played.batch.player = policy.weights;
  return played;
}

bool EpisodeSampler::ready() const {
  const Tensor running =
      envs_.device().is_host() ? detail::live(is_running_) : is_running_.read().to(Device::cpu());
  return std::ranges::none_of(running.data<bool>(), std::identity());  // The time limit ends them all.
}

int64_t EpisodeSampler::steps_until_ready() const {
  constexpr int64_t kStepsBetweenLooks = 25;  // Asking whether all have ended makes a device wait.
  return std::min(rollout_.steps_left(), kStepsBetweenLooks);
}

void EpisodeSampler::begin(const Tensors& weights, const Tensors& encoder_state) {
  assign(weights_, weights);
  assign(encoder_.state(), encoder_state);
  noise_.assign(draw_noise());
  is_running_.assign(full_like(is_running_, true));
  lengths_.assign(zeros_like(lengths_));
  rollout_.clear();
}

Tensor EpisodeSampler::explore(const Tensor& observations) {
  const NoGrad constants;
  const Tensor outputs =
      ActionHead::masked(network_(weights_, encoder_(observations)), encoder_.masks(observations));
  const Tensor samples = head_.distribution(weights_, outputs)->from_noise(rollout_.this_step_of(noise_));
  rollout_.record_actions(observations, samples, outputs);
  return head_.to_environment(samples);
}

void EpisodeSampler::record(const Outcome& outcome) {
  lengths_.assign(lengths_ + cast(is_running_, DType::int32));
  is_running_.assign(is_running_ & !(outcome.terminated | outcome.truncated));
  rollout_.record_outcome(outcome);
}

Tensor EpisodeSampler::seen(const Tensor& observations) const {
  const Tensor x = encoder_(observations), masks = encoder_.masks(observations);
  return masks.defined() ? concatenate({x, cast(!masks, x.dtype())}, -1) : x;
}

Tensor EpisodeSampler::last_rows() const {
  return cast(lengths_ - 1, DType::int64) * episodes_ + arange(episodes_, DType::int64, envs_.device());
}

Tensor EpisodeSampler::cut_short() const {
  return take(reshape(rollout_.endings().truncated, {-1}), last_rows(), 0) & (lengths_ < steps_);
}

// An episode that is cut short would have gone on earning until the time limit. There is no critic to say how
// much, so the rate of reward that follows an observation is fitted to the batch.
Tensor EpisodeSampler::forgone_returns(const Tensor& observations, const Tensor& rewards,
                                       const Tensor& real) const {
  const auto summed = [&](const Tensor& x) { return scan(x, options_.gamma, Direction::reverse); };
  const Tensor is_cut = expand_dims(cut_short(), 0), one = full_like(rewards, 1);
  // After a termination, the rate is known to be 0.
  const Tensor rates = summed(rewards) / where(real, summed(where(real | !is_cut, one, 0)), 1);
  const Tensor lengths = cast(lengths_, DType::float32);
  const Tensor fitted =
      LinearFit(observations, rates, real)(seen(rollout_.next_observations(last_rows())), lengths);
  // The last observations may be unlike any other.
  const Tensor rate = clip(fitted, min(where(real, rates, HUGE_VAL)), max(where(real, rates, -HUGE_VAL)));
  const Tensor next = minimum(lengths_, steps_ - 1);
  const Tensor horizons = take(summed(ones({steps_}, DType::float32, envs_.device())), next, 0);
  return where(is_cut, expand_dims(rate * horizons, 0), 0);
}

Tensors EpisodeSampler::moments_of(const Tensor& real) const {
  if (!options_.normalize_observations) return {};
  const Tensor counts = cast(reshape(real, {-1, 1}), DType::float64);
  const auto [means, variances] = encoder_.moments(rollout_.observations());
  return {{"mean", sum(counts * means, 0) / sum(counts)},
          {"square", sum(counts * (square(means) + variances), 0) / sum(counts)}};
}

Played EpisodeSampler::estimate_advantages(const Tensor& usual_return, bool bootstraps) const {
  const NoGrad constants;
  const Shape shape{steps_, episodes_};
  const Tensor times = expand_dims(arange(steps_, DType::int32, envs_.device()), 1),
               lengths = expand_dims(lengths_, 0);
  const Tensor real = times < lengths;
  // What lies beyond an episode's end is another episode's, or an earlier task's, and must leave no trace.
  const auto blanked = [&](const Tensor& rows) {
    return where(rows.rank() == 1 ? reshape(real, {-1}) : reshape(real, {-1, 1}), rows, 0);
  };
  const Tensor observations = blanked(seen(rollout_.observations())), actions = blanked(rollout_.actions());
  const Tensor earned = where(real, rollout_.rewards(), 0), nothing = zeros_like(earned);
  const Tensor rewards = bootstraps
                             ? earned + where(times + 1 == lengths,
                                              options_.gamma * forgone_returns(observations, earned, real), 0)
                             : earned;

  // The objective is the return up to the time limit, so that is a true ending.
  const Endings endings{times + 1 >= lengths, zeros(shape, DType::boolean, envs_.device())};
  const Tensor returns =
      generalized_advantages(rewards, nothing, nothing, endings, options_.gamma, 1).returns;
  const Tensor values = options_.linear_baseline ? LinearFit(observations, returns, real).values() : nothing;
  const Tensor next_values = concatenate({slice(values, 0, 1, steps_), slice(nothing, 0, 0, 1)}, 0);
  Tensor advantages =
      generalized_advantages(rewards, values, next_values, endings, options_.gamma, options_.lambda)
          .advantages;

  const Tensor steps = cast(sum(lengths_), DType::float32), step_weights = cast(real, DType::float32) / steps;
  const Tensor discounted_return = mean(returns[0]);
  Tensor excess_return = discounted_return - usual_return;
  if (options_.normalize_advantages) {
    const Tensor centred = advantages - sum(step_weights * advantages);
    const auto size_of = [&](const Tensor& x) { return sqrt(sum(step_weights * square(x))); };
    // Where every episode earned the same, the advantages are rounding errors, and must not be blown up.
    const Tensor spread = size_of(centred) + 1e-4 * size_of(returns) + 1e-30;
    advantages = centred / spread;
    // Unlike the advantages, this does not shrink with the spread when a policy has become sure of itself.
    excess_return = clip(excess_return / spread, -1, 1);
  }
  const Tensor log_probs = head_.distribution(weights_, blanked(rollout_.outputs()))->log_prob(actions);
  check_finite(log_probs, "the log-probability of an action");
  return {{observations, actions, reshape(log_probs, shape), advantages, step_weights,
           excess_return * episodes_ / steps},
          sum(earned) / episodes_,
          discounted_return,
          sum(lengths_),
          moments_of(real)};
}

}  // namespace pullback
