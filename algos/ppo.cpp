#include <pullback/algos/networks.h>
#include <pullback/algos/ppo.h>
#include <pullback/algos/team.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>
#include <pullback/nn/losses.h>

namespace pullback {

std::vector<Option> PpoOptions::declare() {
  constexpr Range kCount{1, 1 << 24};
  return {
      {"hidden", &hidden, "widths of the hidden layers", {1, 16384}},
      {"activation", Choice(&activation, kActivationNames), "activation of the hidden layers"},
      {"shared_network", &shared_network, "make the critic one more output of the actor's hidden layers"},
      {"initial_std", &initial_std,
       "a new policy's deviation of continuous actions, on a scale where the bounds are -1 and 1", kPositive},
      {"min_std", &min_std, "the least deviation with which a rollout is played"},
      {"rollout", &rollout, "steps from each environment between updates", kCount},
      {"epochs", &epochs, "passes over each rollout", kCount},
      {"batch", &batch, "rows in a minibatch; an epoch's last one takes what is left", kCount},
      {"lr", &lr, "Adam's learning rate"},
      {"critic_lr_scale", &critic_lr_scale, "the critic's rate as a multiple of lr"},
      {"adam_epsilon", &adam_epsilon, "added to the root in Adam's denominator", kPositive},
      {"max_norm", &max_norm, "largest gradient norm, for the actor and the critic apart; 0 is off"},
      {"gamma", &gamma, "discount", kFraction},
      {"lambda", &lambda, "how far advantages look ahead, from one step (0) to the whole episode (1)",
       kFraction},
      {"clip", &clip, "how far the probability ratio may move from 1"},
      {"value_weight", &value_weight, "weight of the critic's squared error"},
      {"entropy_weight", &entropy_weight, "weight of the entropy bonus"},
      {"value_clip", &value_clip, "how far a value may move from the rollout's; 0 is off"},
      {"max_kl", &max_kl, "end an update once a minibatch's KL divergence passes this; 0 is off"},
      {"normalize_observations", &normalize_observations,
       "standardise observations by their running mean and deviation"},
      {"normalize_rewards", &normalize_rewards,
       "divide rewards by the running deviation of the discounted return"},
      {"normalize_advantages", &normalize_advantages, "standardise advantages over each rollout"},
  };
}

namespace {

const BatchSpec& within_limits(const BatchSpec& spec, const PpoOptions& options) {
  constexpr int64_t kMostRows = 1 << 26;
  validated(options);
  if (options.min_std > options.initial_std)
    fail<InputError>("min_std (", options.min_std, ") is larger than initial_std (", options.initial_std,
                     ')');
  if (spec.count < 1 || spec.count > kMostRows / options.rollout) {
    fail<InputError>("rollout times the number of environments must be from 1 to ", kMostRows, ", but is ",
                     options.rollout, " times ", spec.count);
  }
  return spec;
}

}  // namespace

Ppo::Ppo(const BatchSpec& spec, const PpoOptions& options)
    : spec_(within_limits(spec, options)),
      options_(options),
      head_("actor", spec.action),
      actor_("actor", spec.observation.size(), options.hidden, head_.outputs(), options.activation),
      critic_(options.shared_network
                  ? Mlp("critic", actor_.sizes()[actor_.layers() - 1], {}, 1)
                  : Mlp("critic", spec.observation.size(), options.hidden, 1, options.activation)),
      weights_(parameters(initial_weights())),
      optimizer_(parameter_groups()),
      clip_(options.clip, "clip", options.device),
      normalizer_({spec.observation.size()}, options.device),
      reward_scaler_(spec.count, options.gamma, options.device),
      exploration_(options.seed, "exploration", options.device),
      noise_(blank_distribution({options.rollout, spec.count})->noise(exploration_), "noise"),
      rollout_(options.rollout, spec, blank_distribution({spec.count})->mode(),
               zeros({spec.count, head_.outputs()})),
      shuffler_(rollout_.rows(), options.seed, options.device),
      means_(
          {"policy_loss", "value_loss", "entropy", "kl", "clip_share", "explained_variance", "gradient_norm"},
          options.device),
      first_kl_(zeros({}, DType::float32, options.device), "first_kl"),
      explore_(std::bind_front(&Ppo::explore, this), {.name = "ppo.explore"}),
      record_(std::bind_front(&Rollout::record_outcome, &rollout_), {.name = "ppo.record"}),
      appraise_(std::bind_front(&Ppo::appraise, this), {.name = "ppo.appraise"}),
      shuffle_(std::bind_front(&Shuffler::begin_epoch, &shuffler_), {.name = "ppo.shuffle"}),
      learn_([this](const PpoBatch& experience,
                    int64_t size) { return learn(next_minibatch(experience, size)); },
             {.name = "ppo.learn"}),
      next_minibatch_(std::bind_front(&Ppo::next_minibatch, this), {.name = "ppo.next_minibatch"}),
      differentiate_actor_(std::bind_front(&Ppo::differentiate, this, "actor."),
                           {.name = "ppo.actor_gradient"}),
      differentiate_critic_(std::bind_front(&Ppo::differentiate, this, "critic."),
                            {.name = "ppo.critic_gradient"}),
      descend_(std::bind_front(&Ppo::descend, this), {.name = "ppo.descend"}),
      note_first_kl_([this](const Tensor& kl) { first_kl_.assign(maximum(first_kl_, kl)); },
                     {.name = "ppo.note_first_kl"}),
      start_rollout_(std::bind_front(&Ppo::start_rollout, this), {.name = "ppo.start_rollout"}) {}

double Ppo::bytes_needed(const BatchSpec& spec, const PpoOptions& options) {
  // Each weight has two moments and a gradient, and copies of those are staged for updates and checkpoints.
  constexpr double kPerWeight = 12, kPerRolloutValue = 6, kNetworks = 2;
  const auto rows = static_cast<double>(within_limits(spec, options).count * options.rollout);
  const Mlp network("actor", spec.observation.size(), options.hidden,
                    ActionHead("actor", spec.action).outputs());
  const auto stored = static_cast<double>(network.sizes().front() + network.sizes().back() + 4);
  // Row blocks often need far less than this for activations, but the compiler does not promise them.
  const double activations =
      std::max(rows * static_cast<double>(std::ranges::max(network.sizes())),
               kNetworks * std::min(rows, static_cast<double>(options.batch)) * unit_count(network));
  return sizeof(float) *
         (kNetworks * kPerWeight * weight_count(network) + kPerRolloutValue * rows * stored + activations);
}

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
  rollout_.record_actions(observations, samples, outputs);
  return head_.to_environment(samples);
}

void Ppo::observe(const Outcome& outcome) {
  if (!awaits_outcome_) fail("Ppo::observe: there is no action for this outcome; call act() first");
  record_(outcome);
  awaits_outcome_ = false;
}

// Learning

void Ppo::update() {
  if (!ready()) fail("Ppo::update: the rollout is not full; wait until ready() is true");
  // Outside the pipeline, so that nothing is learned from a rollout that fails its checks.
  const PpoBatch experience = appraise_(rollout_.loose_ends());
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
  const Tensor rewards =
      options_.normalize_rewards ? reward_scaler_.scale(rollout_.rewards(), endings) : rollout_.rewards();
  const Tensor values = value_of(rollout_.observations());
  const auto [advantages, returns] = generalized_advantages(
      rewards, reshape(values, rewards.shape()), rollout_.next_values(values, loose_ends, value_of), endings,
      options_.gamma, options_.lambda);
  means_.add("explained_variance", 1 - variance(advantages) / variance(returns));
  return {.observations = normalized(rollout_.observations()),
          .actions = rollout_.actions(),
          .log_probs = head_.distribution(weights_, rollout_.outputs())->log_prob(rollout_.actions()),
          .values = values,
          .advantages = reshape(options_.normalize_advantages ? standardize(advantages) : advantages, {-1}),
          .returns = reshape(returns, {-1})};
}

void Ppo::run_epochs(const PpoBatch& experience) {
  const bool side_by_side = gains_side_by_side();
  for (int64_t epoch = 0; epoch < options_.epochs; ++epoch) {
    shuffle_();
    for (int64_t left = rollout_.rows(); left > 0; left -= options_.batch) {
      const int64_t size = std::min(left, options_.batch);
      const Tensor kl =
          side_by_side ? learn_side_by_side(next_minibatch_(experience, size)) : learn_(experience, size);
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

bool Ppo::gains_side_by_side() const {
  // A network's gradient must take far longer than a handover, and between ranks, longer than sending it.
  constexpr double kLeastProducts = 1 << 21, kLeastRowsBetweenRanks = 512;
  const auto rows = static_cast<double>(std::min(options_.batch, rollout_.rows()));
  const bool has_partner =
      spec_.ranks.size() > 1 ? rows >= kLeastRowsBetweenRanks : pool_ != nullptr && pool_->size() > 1;
  return has_partner && !options_.shared_network && options_.device.is_host() &&
         rows * weight_count(critic_) >= kLeastProducts;
}

Tensor Ppo::learn_side_by_side(const PpoBatch& batch) {
  Tensors results;
  Team{pool_, spec_.ranks}.run(
      2, [&](int64_t job) { return job == 0 ? differentiate_actor_(batch) : differentiate_critic_(batch); },
      [&](const Tensors& part) { results.add_all(part); });
  try {
    return descend_(results);
  } catch (const NonFiniteError&) {
    // Only a plan that holds the whole step can name the op where that arose.
    Compiled<Tensor(PpoBatch)>(std::bind_front(&Ppo::learn, this))(batch);
    throw;
  }
}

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

void Ppo::start_rollout() {
  // The statistics move only here, so that learning sees each observation exactly as acting did.
  if (options_.normalize_observations) normalizer_.update(rollout_.observations());
  head_.widen_to(options_.min_std, weights_);
  noise_.assign(blank_distribution({options_.rollout, spec_.count})->noise(exploration_));
  rollout_.clear();
}

// Inspection

std::vector<Loss> Ppo::losses() {
  constexpr int64_t kMostRows = 1024;  // Inspecting keeps every value, and every run's report does it.
  if (!ready()) fail("Ppo::losses: the rollout is not full; wait until ready() is true");
  const PpoBatch batch = without_changing(state(), [&] {
    shuffle_();
    return next_minibatch(appraise_(rollout_.loose_ends()),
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
}

Variables Ppo::learned() const {
  Variables all = weights_;
  if (options_.normalize_observations) all.add_all(normalizer_.state(), "observations.");
  if (options_.normalize_rewards) all.add_all(reward_scaler_.statistics(), "returns.");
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
  return Policy::snapshot({standardization, actor_, weights_, spec_.action});
}

}  // namespace pullback
