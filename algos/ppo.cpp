#include <pullback/algos/parts/limits.h>
#include <pullback/algos/parts/option.h>
#include <pullback/algos/ppo.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>
#include <pullback/nn/losses.h>

namespace pullback {

Tensors Ppo::loss(const Tensors& weights, const PpoBatch& batch) const {
  const Tensor features = actor_.features(weights, batch.observations);
  const auto distribution = head_.distribution(weights, actor_.head(weights, features));
  const Tensor log_probs = distribution->log_prob(batch.actions);
  require_same_shape("Ppo::loss", log_probs, batch.log_probs);
  require_same_shape("Ppo::loss", log_probs, batch.advantages);
  const Tensor log_ratio = log_probs - batch.log_probs, ratio = exp(log_ratio),
               reach = clip_.read(ratio.dtype());
  const Tensor policy_loss = -mean(clipped_surrogate(ratio, batch.advantages, reach));

  const Tensor values = value(weights, batch.observations, features);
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
          {"clip_share", mean(cast(abs(ratio - 1) > reach, ratio.dtype()))}};
}

Tensor Ppo::normalized(const Tensor& observations) const {
  return options_.normalize_observations ? normalizer_(observations) : observations;
}

Tensor Ppo::value(const Tensors& weights, const Tensor& observations, const Tensor& actor_features) const {
  if (!options_.shared_network) return squeeze(critic_(weights, observations), -1);
  return squeeze(
      critic_(weights, actor_features.defined() ? actor_features : actor_.features(weights, observations)),
      -1);
}

Tensor Ppo::values(const Tensor& observations) const {
  const NoGrad no_grad;
  const Tensor estimates = value(weights_, normalized(observations));
  return options_.normalize_rewards ? estimates / reward_scaler_.factor() : estimates;
}

Tensor Ppo::sample_actions(const Tensor& observations, Generator& generator) const {
  const NoGrad no_grad;
  return head_.to_environment(
      head_.distribution(weights_, actor_(weights_, normalized(observations)))->sample(generator));
}

// Collecting

Tensor Ppo::act(const Tensor& observations) {
  if (!is_tracing() && ready()) fail("Ppo::act: the rollout is full; call update() whenever ready() is true");
  const UseThreads shared(threads());
  Tensor actions = explore_(observations);
  awaits_outcome_ = true;
  return actions;
}

Tensor Ppo::explore(const Tensor& observations) {
  if (const Shape expected{spec_.count, spec_.observation.size()}; observations.shape() != expected) {
    fail("Ppo::act: the observations must be ", expected, ", but are ", describe(observations));
  }
  const NoGrad no_grad;
  const Tensor outputs = actor_(weights_, normalized(observations));
  const Tensor samples =
      head_.distribution(weights_, outputs)->from_noise(noise_.read_rows(rollout_.cursor()));
  Tensor actions = head_.to_environment(samples);  // First, so that it fuses with the sampling
  rollout_.record_actions(observations, samples, outputs);
  return actions;
}

void Ppo::observe(const Outcome& outcome) {
  if (!awaits_outcome_) fail("Ppo::observe: there is no action for this outcome; call act() first");
  record_(outcome);
  awaits_outcome_ = false;
}

// Learning

void Ppo::update() {
  if (!ready()) fail("Ppo::update: the rollout is not full; wait until ready() is true");
  const UseThreads shared(threads());
  // Outside the pipeline, so that nothing is learned from a rollout that fails its checks.
  const PpoBatch experience = appraise_(next_values_.loose_ends(rollout_));
  options_.device.pipeline([&] { run_epochs(experience); });
  start_rollout_();
}

PpoBatch Ppo::appraise(const Tensor& loose_ends) {
  const NoGrad no_grad;
  // A host program's own environments have been through no other check.
  check_finite(rollout_.observations(), "an observation given to PPO");
  check_finite(rollout_.rewards(), "a reward given to PPO");
  const auto value_of = [&](const Tensor& raw) { return value(weights_, normalized(raw)); };
  const Endings endings = rollout_.endings();
  Tensor rewards =
      options_.normalize_rewards ? reward_scaler_.scale(rollout_.rewards(), endings) : rollout_.rewards();
  const Tensor values = value_of(rollout_.observations());
  // At a goal that the critic cannot foresee, the drop to 0 would swamp the other advantages with noise.
  if (options_.bootstrap_success)
    rewards = rewards + where(endings.terminated & (rewards > 0), options_.gamma * mean(values), 0);
  const auto [advantages, returns] = generalized_advantages(
      rewards, reshape(values, rewards.shape()), next_values_(rollout_, values, loose_ends, value_of),
      endings, options_.gamma, options_.lambda);
  if (!spec_.action.is_discrete()) note_first_kl(change_of_std());
  means_.add("explained_variance", 1 - variance(advantages) / variance(returns));
  return {.observations = normalized(rollout_.observations()),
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
  return 0.5 * mean(square(distribution->log_prob(distribution->from_noise(noise_.read()[0])) -
                           distribution->log_prob(first_step(rollout_.actions()))));
}

void Ppo::note_first_kl(const Tensor& kl) { first_kl_.assign(maximum(first_kl_, kl)); }

void Ppo::run_epochs(const PpoBatch& experience) {
  const bool is_divided = gains_from_two_ranks();
  for (int64_t epoch = 0; epoch < options_.epochs; ++epoch) {
    shuffle_();
    for (int64_t left = rollout_.rows(); left > 0; left -= options_.batch) {
      const int64_t size = std::min(left, options_.batch);
      const Tensor kl =
          is_divided ? learn_on_two_ranks(next_minibatch_(experience, size)) : learn_(experience, size);
      if (epoch == 0 && left == rollout_.rows()) note_first_kl_(kl);
      if (options_.max_kl > 0 && kl.item() > options_.max_kl) return;
    }
  }
}

PpoBatch Ppo::next_minibatch(const PpoBatch& experience, int64_t size) {
  const Tensor rows = shuffler_.next_rows(size);
  PpoBatch batch = experience;
  std::apply([&](auto&... fields) { ((fields = take(fields, rows, 0)), ...); }, batch.members());
  return batch;
}

// For the weights whose names begin with the prefix: their gradients, and their network's terms of the loss.
Tensors Ppo::differentiate(std::string_view prefix, const PpoBatch& batch) const {
  const Tensors terms = loss(weights_, batch);
  Tensors results;
  if (prefix != "critic.")
    results.add_all(terms.only({"policy_loss", "entropy", "kl", "clip_share"}), "term.");
  if (prefix != "actor.") results.add_all(terms.only({"value_loss"}), "term.");
  results.add_all(grad(terms["loss"], weights_.starting_with(prefix)), "gradient.");
  return results;
}

Tensor Ppo::descend(const Tensors& results) {
  const Tensors terms = results.under("term.");
  for (const char* name : {"policy_loss", "value_loss", "entropy"})
    check_finite(terms[name], text("PPO's ", name));
  means_.add("gradient_norm", optimizer_.step(results.under("gradient.")));
  for (const auto& [name, term] : terms) means_.add(name, term);
  return terms["kl"];
}

void Ppo::start_rollout() {
  // The statistics move only here, so that learning sees each observation exactly as acting did.
  if (options_.normalize_observations) normalizer_.update(rollout_.observations());
  head_.widen_to(minimum(min_std_.read(DType::float64), options_.initial_std), weights_);
  noise_.assign(blank_distribution({options_.rollout, spec_.count})->noise(exploration_));
  rollout_.clear();
}

// Making one

Ppo::Ppo(const BatchSpec& spec, const PpoOptions& options)
    : spec_(within_limits(spec, options)),
      options_(options),
      head_("actor", spec.action),
      actor_("actor", spec.observation.size(), options.hidden, head_.outputs(), options.activation,
             options.precision),
      critic_(options.shared_network ? Mlp("critic", actor_.sizes()[actor_.layers() - 1], {}, 1)
                                     : Mlp("critic", spec.observation.size(), options.hidden, 1,
                                           options.activation, options.precision)),
      weights_(parameters(initial_weights())),
      optimizer_(parameter_groups()),
      clip_(options.clip, "clip", options.device),
      min_std_(options.min_std, "min_std", options.device),
      normalizer_({spec.observation.size()}, options.device),
      reward_scaler_(spec.count, options.gamma, options.device),
      exploration_(options.seed, "exploration", options.device),
      noise_(blank_distribution({options.rollout, spec.count})->noise(exploration_), "noise"),
      rollout_(options.rollout, spec, blank_distribution({spec.count})->mode(),
               zeros({spec.count, head_.outputs()})),
      next_values_(options.rollout, spec.count, options.device),
      shuffler_(rollout_.rows(), options.seed, options.device),
      means_(
          {"policy_loss", "value_loss", "entropy", "kl", "clip_share", "explained_variance", "gradient_norm"},
          options.device),
      first_kl_(zeros({}, DType::float32, options.device), "first_kl"),
      explore_(std::bind_front(&Ppo::explore, this), {.name = "ppo.explore"}),
      record_(std::bind_front(&Rollout::record_outcome, &rollout_), {.name = "ppo.record"}),
      appraise_(std::bind_front(&Ppo::appraise, this), {.name = "ppo.appraise"}),
      shuffle_(std::bind_front(&detail::Shuffler::begin_epoch, &shuffler_), {.name = "ppo.shuffle"}),
      learn_([this](const PpoBatch& experience,
                    int64_t size) { return learn(next_minibatch(experience, size)); },
             {.name = "ppo.learn"}),
      next_minibatch_(std::bind_front(&Ppo::next_minibatch, this), {.name = "ppo.next_minibatch"}),
      differentiate_actor_(std::bind_front(&Ppo::differentiate, this, "actor."),
                           {.name = "ppo.actor_gradient"}),
      differentiate_critic_(std::bind_front(&Ppo::differentiate, this, "critic."),
                            {.name = "ppo.critic_gradient"}),
      descend_(std::bind_front(&Ppo::descend, this), {.name = "ppo.descend"}),
      note_first_kl_(std::bind_front(&Ppo::note_first_kl, this), {.name = "ppo.note_first_kl"}),
      start_rollout_(std::bind_front(&Ppo::start_rollout, this), {.name = "ppo.start_rollout"}) {}

Tensors Ppo::initial_weights() const {
  Generator generator(options_.seed, "weights", options_.device);
  // Small last weights make the first policy nearly the same in every state.
  Tensors initial = actor_.init(generator, /*output_scale=*/0.01);
  initial.add_all(critic_.init(generator));
  initial.add_all(head_.init(options_.initial_std, options_.device));
  return initial;
}

std::vector<ParameterGroup<AdamOptions>> Ppo::parameter_groups() const {
  const auto group = [&](const char* prefix, double scale) {
    const Schedule lr = linear(scale * options_.lr.start, scale * options_.lr.end);
    return ParameterGroup<AdamOptions>{
        weights_.starting_with(prefix),
        {.lr = lr, .epsilon = options_.adam_epsilon, .max_norm = options_.max_norm}};
  };
  return {group("actor.", 1), group("critic.", options_.critic_lr_scale)};
}

// Inspection

std::vector<Loss> Ppo::losses() {
  constexpr int64_t kMostRows = 256;  // Inspecting keeps every value, and every run's report does it.
  if (!ready()) fail("Ppo::losses: the rollout is not full; wait until ready() is true");
  const PpoBatch batch = without_changing(state(), [&] {
    shuffle_();
    return next_minibatch(appraise_(next_values_.loose_ends(rollout_)),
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

Settings Ppo::settings() const { return settings_of(options_); }

Variables Ppo::learned() const {
  Variables all = weights_;
  if (options_.normalize_observations) all.add_all(normalizer_.state(), "observation_normalizer.");
  if (options_.normalize_rewards) all.add_all(reward_scaler_.statistics(), "return_normalizer.");
  return all;
}

Variables Ppo::state() const {
  Variables all{{"exploration", exploration_.state()},
                {"noise", noise_},
                {"shuffle", shuffler_.generator().state()},
                {"return_carry", reward_scaler_.carry()}};
  all.add_all(learned());
  all.add_all(optimizer_.state(), "adam.");
  all.add_all(rollout_.state(), "rollout.");
  all.add_all(means_.state(), "metrics.");
  return all;
}

Policy Ppo::policy() const {
  const auto standardization =
      options_.normalize_observations ? std::optional(normalizer_.current()) : std::nullopt;
  return Policy::snapshot({.network = actor_,
                           .weights = weights_,
                           .action = spec_.action,
                           .standardization = standardization,
                           .spaces = spec_.spaces});
}

}  // namespace pullback
