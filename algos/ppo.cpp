#include <pullback/algos/ppo.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/shards.h>
#include <pullback/engine/support/require.h>
#include <pullback/nn/losses.h>

namespace pullback {

Tensors Ppo::loss(const Tensors& weights, const PpoBatch& batch) const {
  const auto context = [&](const char* name) {
    return batch.context.contains(name) ? batch.context[name] : Tensor();
  };
  const auto [outputs, values, states] =
      networks_(weights, batch.observations, context("states"), context("starts"));
  const auto distribution = head_.distribution(weights, ActionHead::masked(outputs, context("masks")));
  const Tensor log_probs = distribution->log_prob(batch.actions);
  require_same_shape("Ppo::loss", log_probs, batch.log_probs);
  require_same_shape("Ppo::loss", log_probs, batch.advantages);
  const Tensor log_ratio = log_probs - batch.log_probs, ratio = exp(log_ratio),
               clip_range = clip_.read(ratio.dtype());
  const auto average = [is_real = context("is_real")](const Tensor& x) {
    return is_real.defined() ? sum(where(is_real, x, 0)) / maximum(sum(cast(is_real, x.dtype())), 1)
                             : mean(x);
  };
  const Tensor policy_loss = -average(clipped_surrogate(ratio, batch.advantages, clip_range));

  Tensor errors = squared_error(values, batch.returns);
  if (options_.value_clip > 0) {
    const Tensor held = batch.values + clip(values - batch.values, -options_.value_clip, options_.value_clip);
    errors = maximum(errors, squared_error(held, batch.returns));
  }
  const Tensor value_loss = average(errors), entropy = average(distribution->entropy());

  const Tensor total = policy_loss + options_.value_weight * value_loss;
  return {{"loss", options_.entropy_weight > 0 ? total - options_.entropy_weight * entropy : total},
          {"policy_loss", policy_loss},
          {"value_loss", value_loss},
          {"entropy", entropy},
          {"kl", average(ratio - 1 - log_ratio)},  // An unbiased estimate that is never negative
          {"clip_share", average(cast(abs(ratio - 1) > clip_range, ratio.dtype()))}};
}

Ppo::Networks::Result Ppo::Networks::operator()(const Tensors& weights, const Tensor& x, const Tensor& states,
                                                const Tensor& starts) const {
  const auto shared = trunk.apply(weights, x, trunk.state_within(states, 0), starts);
  const auto acted =
      actor.apply(weights, shared.output, actor.state_within(states, trunk.state_size()), starts);
  const auto valued = critic.apply(weights, shared.output,
                                   critic.state_within(states, state_size() - critic.state_size()), starts);
  return {acted.output, squeeze(valued.output, -1), join_states({shared.state, acted.state, valued.state})};
}

Ppo::Networks::Result Ppo::evaluate(const Tensor& observations, const Tensor& states) const {
  const NoGrad no_grad;
  const Tensor x = encoder_(observations);
  Networks::Result result = networks_(
      weights_, x,
      states.defined() ? states : zeros(x.shape().with(-1, networks_.state_size()), x.dtype(), x.device()));
  result.outputs = ActionHead::masked(result.outputs, encoder_.masks(observations));
  return result;
}

Tensor Ppo::values(const Tensor& observations) const {
  const Tensor scaled = evaluate(observations).values;
  return options_.normalize_rewards ? scaled / reward_scaler_.factor() : scaled;
}

Tensor Ppo::sample_step(const Tensor& observations, std::span<float> states, Generator& generator) const {
  const NoGrad no_grad;
  const Network actor = networks_.trunk.then(networks_.actor);
  const Tensor x = encoder_(observations);
  const Shape shape = x.shape().with(-1, actor.state_size());
  if (std::ssize(states) != shape.count())
    fail("this agent has ", actor.state_size(), " floats of memory for each observation");
  const auto [outputs, next] = actor.apply(
      weights_, x, states.empty() ? Tensor() : tensor(std::span<const float>(states), shape, x.device()));
  if (next.defined()) next.copy_to(states.data(), DType::float32);
  return head_.to_environment(
      head_.distribution(weights_, ActionHead::masked(outputs, encoder_.masks(observations)))
          ->sample(generator));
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
  const auto [outputs, values, states] = evaluate(observations, has_memory() ? memory_.read() : Tensor());
  const Tensor samples = head_.distribution(weights_, outputs)->from_noise(rollout_.this_step_of(noise_));
  Tensor actions = head_.to_environment(samples);  // First, so that it fuses with the sampling
  rollout_.record_actions(observations, samples, outputs, recorded_with_actions(values, memory_));
  if (has_memory()) next_memory_.assign(states);
  return actions;
}

Tensors Ppo::recorded_with_actions(const Tensor& values, const Tensor& states) const {
  Tensors fields;
  if (values_while_acting()) fields.add("values", values);
  if (has_memory()) fields.add("states", states);
  return fields;
}

void Ppo::record(const Outcome& outcome) {
  rollout_.record_outcome(outcome);
  if (has_memory())
    memory_.assign(where(expand_dims(outcome.terminated | outcome.truncated, 1), 0, next_memory_));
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
  const Tensor bootstrap_rows = rollout_.bootstrap_rows();
  const PpoBatch experience = advantages_(bootstrap_rows);
  options_.device.pipeline([&] { run_epochs(experience, bootstrap_rows); });
  start_rollout_();
}

// The critic and the log-probabilities are evaluated for the whole rollout at once
PpoBatch Ppo::estimate_advantages(const Tensor& bootstrap_rows) {
  const NoGrad no_grad;
  // A host program's own environments have been through no other check.
  if (!encoder_.has_images()) check_finite(rollout_.observations(), "an observation given to PPO");
  check_finite(rollout_.rewards(), "a reward given to PPO");
  if (options_.normalize_rewards) reward_scaler_.scale(rewards(), rollout_.endings());
  const Tensor values =
      values_while_acting() ? rollout_.all("values") : evaluate(rollout_.observations()).values;
  const Advantages estimates = gae(values, bootstrap_rows);
  const Tensors wanted = targets(estimates);

  if (!spec_.action.has_choices()) first_kl_.assign(maximum(first_kl_, change_of_std()));
  is_first_.assign(full_like(is_first_, true));
  means_.add("explained_variance", 1 - variance(estimates.advantages) / variance(estimates.returns));
  // Pixels stay bytes until a minibatch needs them.
  return {.observations = encoder_.has_images() ? zeros({rollout_.rows(), 0}, DType::float32, options_.device)
                                                : encoder_(rollout_.observations()),
          .actions = rollout_.actions(),
          .log_probs = head_.distribution(weights_, rollout_.outputs())->log_prob(rollout_.actions()),
          .values = values,
          .advantages = wanted["advantages"],
          .returns = wanted["returns"]};
}

Advantages Ppo::gae(const Tensor& values, const Tensor& bootstrap_rows) const {
  const Endings endings = rollout_.endings();
  Tensor scaled = options_.normalize_rewards ? rewards() * reward_scaler_.factor() : rewards();
  // At a goal that the critic cannot foresee, the drop to 0 would swamp the other advantages with noise.
  if (options_.bootstrap_success)
    scaled = scaled + where(endings.terminated & (scaled > 0), options_.gamma * mean(values), 0);
  // An episode that is cut short is valued with all that it had in memory.
  const Tensor states = has_memory() ? evaluate(rollout_.at("observations", bootstrap_rows),
                                                rollout_.at("states", bootstrap_rows))
                                           .states
                                     : Tensor();
  const Tensor next_values = rollout_.next_values(
      values, bootstrap_rows, [&](const Tensor& next) { return evaluate(next, states).values; });
  auto [advantages, returns] = generalized_advantages(scaled, reshape(values, scaled.shape()), next_values,
                                                      endings, options_.gamma, options_.lambda);
  if (spec_.has_idle_steps) {  // The loss leaves them out, and they must not move the others' mean.
    const Tensor is_real = !(endings.terminated & endings.truncated);
    advantages = where(is_real, advantages,
                       sum(where(is_real, advantages, 0)) / maximum(sum(cast(is_real, DType::float32)), 1));
  }
  return {advantages, returns};
}

Tensors Ppo::targets(const Advantages& estimates) const {
  const auto& [advantages, returns] = estimates;
  return {{"advantages", reshape(options_.normalize_advantages ? standardize(advantages) : advantages, {-1})},
          {"returns", reshape(returns, {-1})}};
}

// Andrychowicz et al. (2020). Each pass carries rewards further back in time.
Tensors Ppo::recompute(const Tensor& bootstrap_rows) const {
  const NoGrad no_grad;
  const Tensor states = has_memory() ? rollout_.all("states") : Tensor();
  return targets(gae(evaluate(rollout_.observations(), states).values, bootstrap_rows));
}

// The old log-probabilities use the present deviation, so no ratio shows that it changed during the rollout.
// Drawing the first step's actions again does. This is on the scale of a KL divergence.
Tensor Ppo::change_of_std() const {
  const auto first_step = [&](const Tensor& rows) { return slice(rows, 0, 0, spec_.count); };
  const auto distribution = head_.distribution(weights_, first_step(rollout_.outputs()));
  return 0.5 * mean(square(distribution->log_prob(distribution->from_noise(first_step(noise_))) -
                           distribution->log_prob(first_step(rollout_.actions()))));
}

void Ppo::run_epochs(PpoBatch experience, const Tensor& bootstrap_rows) {
  const bool has_shards = gains_from_ranks();
  for (int64_t epoch = 0; epoch < options_.epochs; ++epoch) {
    if (epoch > 0 && options_.recompute_advantages) {
      const Tensors wanted = recompute_(bootstrap_rows);
      experience.advantages = wanted["advantages"];
      experience.returns = wanted["returns"];
    }
    shuffle_();
    for (int64_t left = order_.shape()[0]; left > 0; left -= sequences_in(options_.batch)) {
      const int64_t size = std::min(left, sequences_in(options_.batch));
      const auto of_shard = [&](int64_t shard, size_t) { return shard_(experience, size, shard); };
      const Tensor kl = has_shards ? descend_(mean_over_shards({.ranks = spec_.ranks}, 2, of_shard), size)
                                   : learn_(experience, size);
      if (options_.max_kl > 0 && kl.item() > options_.max_kl) return;
    }
  }
}

void Ppo::shuffle() {
  order_.assign(shuffling_.permutation(order_.shape()[0]));
  position_.assign(zeros_like(position_));
}

// Each step's in turn. An environment's last sequence overlaps the one before, if the length leaves a
// remainder.
Tensor Ppo::rows_of(const Tensor& sequences) const {
  if (length_ == 1) return sequences;
  const Tensor first = minimum(floor_divide(sequences, spec_.count) * length_, options_.rollout - length_);
  const Tensor steps = expand_dims(arange(length_, DType::int32, options_.device), 1) + expand_dims(first, 0);
  return reshape(steps * spec_.count + sequences % spec_.count, {-1});
}

PpoBatch Ppo::minibatch(const PpoBatch& experience, int64_t size) const {
  const Tensor rows = rows_of(order_.read_rows(position_ + arange(size, DType::int32, options_.device)));
  PpoBatch batch = experience;
  for (Tensor* field : {&batch.observations, &batch.actions, &batch.log_probs, &batch.values,
                        &batch.advantages, &batch.returns})
    *field = take(*field, rows, 0);
  if (encoder_.has_images()) batch.observations = encoder_(rollout_.at("observations", rows));
  if (spec_.observation.mask_size() > 0)
    batch.context.add("masks", encoder_.masks(rollout_.at("observations", rows)));
  if (spec_.has_idle_steps)
    batch.context.add("is_real", !(rollout_.at("terminated", rows) & rollout_.at("truncated", rows)));
  if (!has_memory()) return batch;
  // A blank memory marks an episode's start, however the one before it ended.
  const Tensor states = rollout_.at("states", rows);
  batch.context.add_all({{"states", slice(states, 0, 0, size)},
                         {"starts", reshape(max(abs(states), 1) == 0, {length_, size})}});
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
  constexpr int64_t kMostImages = 64;
  const int64_t images = std::min(rollout_.rows(), kMostImages);
  encoder_.update(
      encoder_.has_images()
          ? rollout_.at("observations", arange(images, DType::int64, options_.device) *
                                            ((rollout_.rows() - 1) / std::max<int64_t>(images - 1, 1)))
          : rollout_.observations());
  head_.widen_to(minimum(min_std_.read(DType::float64), options_.initial_std), weights_);
  noise_.assign(draw_noise());
  rollout_.clear();
}

// Inspection

std::vector<Loss> Ppo::losses() {
  if (!ready()) fail("Ppo::losses: the rollout is not full; wait until ready() is true");
  const PpoBatch batch = without_changing(state(), [&] {
    shuffle_();
    return minibatch(advantages_(rollout_.bootstrap_rows()),
                     std::min(order_.shape()[0],
                              sequences_in(std::min(options_.batch, rows_to_inspect(encoder_.size())))));
  });
  const auto terms = [this, batch](const Tensors& weights) {
    return loss(weights, in_type_of(weights, batch)).only({"loss", "policy_loss", "value_loss", "entropy"});
  };
  return {{"loss", weights_, terms, has_memory() ? gradients_through_time(batch) : Loss::ThroughTime()}};
}

Loss::ThroughTime Ppo::gradients_through_time(const PpoBatch& batch) const {
  const NoGrad recording(false);
  const Tensor x = batch.observations.requires_grad(), &starts = batch.context["starts"];
  const auto [outputs, values, states] =
      networks_(frozen(weights_), x, batch.context["states"], zeros_like(starts));
  Loss::ThroughTime all;
  for (const auto& [name, y] : Tensors{{"actor", outputs}, {"critic", values}}) {
    const Tensor last = slice(y, 0, -starts.shape()[1], y.shape()[0]);
    const Tensor gradient = cast(grad(sum(square(last)), x, {.allow_unused = true}), DType::float64);
    all[name] = flip(sqrt(sum(square(reshape(gradient, {length_, -1})), 1)), 0).to_vector<double>();
  }
  return all;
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
  if (has_memory()) all.add("memory", memory_);
  all.add_all(learned());
  all.add_all(optimizer_.state(), "adam.");
  all.add_all(rollout_.state(), "rollout.");
  all.add_all(means_.state(), "metrics.");
  return all;
}

Policy Ppo::policy() const {
  return Policy::snapshot(networks_.trunk.then(networks_.actor), weights_, encoder_, spec_);
}

}  // namespace pullback
