#include <pullback/algos/ppo.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/shards.h>
#include <pullback/engine/support/require.h>
#include <pullback/nn/losses.h>

namespace pullback {

Tensors Ppo::loss(const Tensors& weights, const PpoBatch& batch) const {
  const auto [outputs, estimates] = networks_.both(weights, batch.observations);
  const auto distribution = head_.distribution(weights, outputs);
  const Tensor log_probs = distribution->log_prob(batch.actions);
  require_same_shape("Ppo::loss", log_probs, batch.log_probs);
  require_same_shape("Ppo::loss", log_probs, batch.advantages);
  const Tensor log_ratio = log_probs - batch.log_probs, ratio = exp(log_ratio),
               clip_range = clip_.read(ratio.dtype());
  const Tensor policy_loss = -mean(clipped_surrogate(ratio, batch.advantages, clip_range));

  const Tensor values = squeeze(estimates, -1);
  Tensor errors = squared_error(values, batch.returns);
  if (options_.value_clip > 0) {
    const Tensor held = batch.values + clip(values - batch.values, -options_.value_clip, options_.value_clip);
    errors = maximum(errors, squared_error(held, batch.returns));
  }
  const Tensor value_loss = mean(errors), entropy = mean(distribution->entropy());

  const Tensor total = policy_loss + options_.value_weight * value_loss;
  return {{"loss", options_.entropy_weight > 0 ? total - options_.entropy_weight * entropy : total},
          {"policy_loss", policy_loss},
          {"value_loss", value_loss},
          {"entropy", entropy},
          {"kl", mean(ratio - 1 - log_ratio)},  // An unbiased estimate that is never negative
          {"clip_share", mean(cast(abs(ratio - 1) > clip_range, ratio.dtype()))}};
}

Tensor Ppo::value(const Tensor& observations) const {
  return squeeze(networks_.critic(weights_, encoder_(observations)), -1);
}

Tensor Ppo::values(const Tensor& observations) const {
  const NoGrad no_grad;
  return options_.normalize_rewards ? value(observations) / reward_scaler_.factor() : value(observations);
}

Tensor Ppo::sample_actions(const Tensor& observations, Generator& generator) const {
  const NoGrad no_grad;
  return head_.to_environment(
      head_.distribution(weights_, networks_.actor(weights_, encoder_(observations)))->sample(generator));
}

// Collecting

Tensor Ppo::act(const Tensor& observations) {
  if (!is_tracing() && ready()) fail("Ppo::act: the rollout is full; call update() whenever ready() is true");
  const UseThreads shared(threads());
  Tensor actions = act_(observations);
  awaits_outcome_ = true;
  return actions;
}

Tensor Ppo::explore(const Tensor& observations) {
  if (const Shape expected{spec_.count, spec_.observation.size()}; observations.shape() != expected)
    fail("Ppo::act: the observations must be ", expected, ", but are ", describe(observations));
  const NoGrad no_grad;
  const Tensor outputs = networks_.actor(weights_, encoder_(observations));
  const Tensor samples = head_.distribution(weights_, outputs)->from_noise(rollout_.this_step_of(noise_));
  Tensor actions = head_.to_environment(samples);  // First, so that it fuses with the sampling
  rollout_.record_actions(observations, samples, outputs);
  return actions;
}

void Ppo::observe(const Outcome& outcome) {
  if (!awaits_outcome_) fail("Ppo::observe: there is no action for this outcome; call act() first");
  observe_(outcome);
  awaits_outcome_ = false;
}

// Learning

void Ppo::update() {
  if (!ready()) fail("Ppo::update: the rollout is not full; wait until ready() is true");
  const UseThreads shared(threads());
  // Outside the pipeline, so that nothing is learned from a rollout that fails its checks.
  const PpoBatch experience = advantages_(rollout_.bootstrap_rows());
  options_.device.pipeline([&] { run_epochs(experience); });
  start_rollout_();
}

// GAE, with the critic and the log-probabilities evaluated for the whole rollout at once
PpoBatch Ppo::estimate_advantages(const Tensor& bootstrap_rows) {
  const NoGrad no_grad;
  // A host program's own environments have been through no other check.
  check_finite(rollout_.observations(), "an observation given to PPO");
  check_finite(rollout_.rewards(), "a reward given to PPO");
  const Endings endings = rollout_.endings();
  Tensor rewards =
      options_.normalize_rewards ? reward_scaler_.scale(rollout_.rewards(), endings) : rollout_.rewards();
  const Tensor values = value(rollout_.observations());
  // At a goal that the critic cannot foresee, the drop to 0 would swamp the other advantages with noise.
  if (options_.bootstrap_success)
    rewards = rewards + where(endings.terminated & (rewards > 0), options_.gamma * mean(values), 0);
  const Tensor next_values = rollout_.next_values(values, bootstrap_rows, std::bind_front(&Ppo::value, this));
  const auto [advantages, returns] = generalized_advantages(
      rewards, reshape(values, rewards.shape()), next_values, endings, options_.gamma, options_.lambda);

  if (!spec_.action.has_choices()) first_kl_.assign(maximum(first_kl_, change_of_std()));
  is_first_.assign(full_like(is_first_, true));
  means_.add("explained_variance", 1 - variance(advantages) / variance(returns));
  return {.observations = encoder_(rollout_.observations()),
          .actions = rollout_.actions(),
          .log_probs = head_.distribution(weights_, rollout_.outputs())->log_prob(rollout_.actions()),
          .values = values,
          .advantages = reshape(options_.normalize_advantages ? standardize(advantages) : advantages, {-1}),
          .returns = reshape(returns, {-1})};
}

// The old log-probabilities use the present deviation, so no ratio shows that it changed during the rollout.
// Drawing the first step's actions again does. This is on the scale of a KL divergence.
Tensor Ppo::change_of_std() const {
  const auto first_step = [&](const Tensor& rows) { return slice(rows, 0, 0, spec_.count); };
  const auto distribution = head_.distribution(weights_, first_step(rollout_.outputs()));
  return 0.5 * mean(square(distribution->log_prob(distribution->from_noise(first_step(noise_))) -
                           distribution->log_prob(first_step(rollout_.actions()))));
}

void Ppo::run_epochs(const PpoBatch& experience) {
  const bool has_shards = gains_from_ranks();
  for (int64_t epoch = 0; epoch < options_.epochs; ++epoch) {
    shuffle_();
    for (int64_t left = rollout_.rows(); left > 0; left -= options_.batch) {
      const int64_t size = std::min(left, options_.batch);
      const auto of_shard = [&](int64_t shard, size_t) { return shard_(experience, size, shard); };
      const Tensor kl = has_shards ? descend_(mean_over_shards({.ranks = spec_.ranks}, 2, of_shard), size)
                                   : learn_(experience, size);
      if (options_.max_kl > 0 && kl.item() > options_.max_kl) return;
    }
  }
}

void Ppo::shuffle() {
  order_.assign(shuffling_.permutation(rollout_.rows()));
  position_.assign(zeros_like(position_));
}

PpoBatch Ppo::minibatch(const PpoBatch& experience, int64_t size) const {
  const Tensor rows = order_.read_rows(position_ + arange(size, DType::int32, options_.device));
  PpoBatch batch = experience;
  std::apply([&](auto&... fields) { ((fields = take(fields, rows, 0)), ...); }, batch.members());
  return batch;
}

// For the weights whose names begin with the prefix: their gradients, and their network's terms of the loss.
Tensors Ppo::differentiate(const PpoBatch& batch, std::string_view prefix) const {
  const Tensors terms = loss(weights_, batch);
  Tensors results;
  if (prefix != "critic.")
    results.add_all(terms.only({"policy_loss", "entropy", "kl", "clip_share"}), "term.");
  if (prefix != "actor.") results.add_all(terms.only({"value_loss"}), "term.");
  for (const char* name : {"policy_loss", "value_loss", "entropy"}) {
    if (results.contains(text("term.", name))) check_finite(terms[name], text("PPO's ", name));
  }
  results.add_all(grad(terms["loss"], weights_.starting_with(prefix)), "gradient.");
  return results;
}

Tensor Ppo::descend(const Tensors& results, int64_t size) {
  const Tensors terms = results.under("term.");
  means_.add("gradient_norm", optimizer_.step(results.under("gradient.")));
  for (const auto& [name, term] : terms) means_.add(name, term);
  first_kl_.assign(where(is_first_, maximum(first_kl_, terms["kl"]), first_kl_));
  is_first_.assign(zeros_like(is_first_));
  position_.assign(position_ + size);
  return terms["kl"];
}

void Ppo::start_rollout() {
  // The statistics move only here, so that learning sees each observation exactly as acting did.
  encoder_.update(rollout_.observations());
  head_.widen_to(minimum(min_std_.read(DType::float64), options_.initial_std), weights_);
  noise_.assign(draw_noise());
  rollout_.clear();
}

// Inspection

std::vector<Loss> Ppo::losses() {
  constexpr int64_t kMostRows = 256;  // Inspecting keeps every value, and every run's report does it.
  if (!ready()) fail("Ppo::losses: the rollout is not full; wait until ready() is true");
  const PpoBatch batch = without_changing(state(), [&] {
    shuffle_();
    return minibatch(advantages_(rollout_.bootstrap_rows()),
                     std::min({rollout_.rows(), options_.batch, kMostRows}));
  });
  const auto terms = [this, batch](const Tensors& weights) {
    return loss(weights, in_type_of(weights, batch)).only({"loss", "policy_loss", "value_loss", "entropy"});
  };
  return {{"loss", weights_, terms}};
}

std::vector<std::string> Ppo::warnings() const {
  // The divergence is half the mean squared log-ratio. Rounding alone gives under 1e-7.
  if (first_kl_.item() < 1e-6) return {};
  return {
      "PPO's probability ratio is not 1 on an update's first pass, so it is learning about a policy other "
      "than the one that acted; were its weights or its normaliser changed during a rollout?"};
}

// State

void Ppo::set_progress(double progress) {
  optimizer_.set_progress(progress);
  clip_.set_progress(progress);
  min_std_.set_progress(progress);
}

Variables Ppo::learned() const {
  Variables all = weights_;
  all.add_all(encoder_.state());
  if (options_.normalize_rewards) all.add_all(reward_scaler_.statistics(), "return_normalizer.");
  return all;
}

Variables Ppo::state() const {
  Variables all{{"exploration", exploration_.state()},
                {"noise", noise_},
                {"shuffle", shuffling_.state()},
                {"return_carry", reward_scaler_.carry()}};
  all.add_all(learned());
  all.add_all(optimizer_.state(), "adam.");
  all.add_all(rollout_.state(), "rollout.");
  all.add_all(means_.state(), "metrics.");
  return all;
}

Policy Ppo::policy() const { return Policy::snapshot(networks_.actor, weights_, encoder_, spec_); }

}  // namespace pullback
