#include <algorithm>
#include <utility>

#include <pullback/algos/ddpg.h>
#include <pullback/algos/options.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/support/counts.h>
#include <pullback/engine/support/require.h>
#include <pullback/nn/losses.h>

namespace pullback {

Tensor Ddpg::choose(const Tensors& weights, const Tensor& observations) const {
  return tanh(actor_(weights, observations));
}

Tensor Ddpg::q_value(size_t critic, const Tensors& weights, const Tensor& observations,
                     const Tensor& actions) const {
  return squeeze(critics_[critic](weights, concatenate({observations, actions}, -1)), -1);
}

Tensor Ddpg::values(const Tensor& observations) const {
  const NoGrad no_grad;
  const Tensor seen = vision_(weights_, encoder_(observations));
  return q_value(0, weights_, seen, choose(weights_, seen));
}

// The policy is deterministic: its noise belongs to training.
Tensor Ddpg::sample_actions(const Tensor& observations, Generator&) const {
  const NoGrad no_grad;
  return ActionScale(spec_.action)(choose(weights_, vision_(weights_, encoder_(observations))));
}

// Collecting

Tensor Ddpg::act(const Tensor& observations) {
  const UseThreads shared(threads());
  Tensor actions = act_(observations);
  awaits_outcome_ = true;
  return actions;
}

Tensor Ddpg::explore(const Tensor& observations) {
  if (const Shape expected{spec_.count, spec_.observation.size()}; observations.shape() != expected) {
    fail("Ddpg::act: the observations must be ", expected, ", but are ", describe(observations));
  }
  const NoGrad no_grad;
  const Tensor noisy =
      clip(choose(weights_, vision_(weights_, encoder_(observations))) + noise_.next(), -1, 1);
  const Tensor is_warm = replay_.recorded() >= options_.warmup;
  const Tensor actions = where(is_warm, noisy, 2 * warmup_.uniform(noisy.shape()) - 1);
  noise_.decay(is_warm);
  replay_.record_actions(observations, actions);
  return ActionScale(spec_.action)(actions);
}

void Ddpg::observe(const Outcome& outcome) {
  if (!awaits_outcome_) fail("Ddpg::observe: there is no action for this outcome; call act() first");
  observe_(outcome);
  awaits_outcome_ = false;
}

void Ddpg::record(const Outcome& outcome) {
  replay_.record_outcome(outcome);
  encoder_.update(replay_.latest_observations());
  noise_.reset(outcome.terminated | outcome.truncated);
}

// Learning

int64_t Ddpg::updates_due(int64_t steps) const {
  return static_cast<int64_t>(static_cast<double>(std::max<int64_t>(steps - options_.warmup, 0)) *
                              options_.updates_per_step);
}

int64_t Ddpg::steps_until_ready() const {
  const int64_t start = steps(), made = updates();
  int64_t count = 0;
  while (updates_due(start + count * spec_.count) <= made) ++count;
  return count;
}

void Ddpg::update() {
  const int64_t due = updates_due(steps());
  int64_t made = updates();
  if (made >= due) fail("Ddpg::update: no update is due; wait until ready() is true");
  const UseThreads shared(threads());
  options_.device.pipeline([&] {
    while (made < due) {
      const bool trains_actor = ++made % options_.actor_delay == 0;
      // On the CPU, the actor's checks would keep one plan from writing the critics in place.
      options_.device.is_host() ? learn(trains_actor) : learn_(trains_actor);
    }
  });
}

void Ddpg::learn(bool trains_actor) {
  const Tensor observations = train_critics_();
  if (trains_actor) train_actor_(observations);
}

Tensor Ddpg::target_values(const Tensors& targets, const Transitions& batch, const Operand& smoothing) const {
  const NoGrad constants;
  const Tensor next = vision_(targets, batch.next_observations);
  const Tensor actions = clip(choose(targets, next) + smoothing, -1, 1);
  Tensor future = q_value(0, targets, next, actions);
  for (size_t critic = 1; critic < critics_.size(); ++critic) {
    future = minimum(future, q_value(critic, targets, next, actions));
  }
  require_same_shape("Ddpg::target_values", future, batch.rewards);
  require_same_shape("Ddpg::target_values", future, batch.terminated);
  return batch.rewards + where(batch.terminated, 0, options_.gamma * future);
}

Tensors Ddpg::critic_loss(const Tensors& weights, const Transitions& batch,
                          const Tensor& target_values) const {
  const Tensor seen = vision_(weights, batch.observations);
  const Tensor first = q_value(0, weights, seen, batch.actions);
  Tensor loss = mean_squared_error(first, target_values);
  for (size_t critic = 1; critic < critics_.size(); ++critic) {
    loss = loss + mean_squared_error(q_value(critic, weights, seen, batch.actions), target_values);
  }
  return {{"critic_loss", loss}, {"q", mean(first)}};
}

Tensor Ddpg::actor_loss(const Tensors& weights, const Tensor& observations) const {
  return -mean(q_value(0, weights, observations, choose(weights, observations)));
}

std::pair<Transitions, Tensor> Ddpg::draw_minibatch(int64_t size) {
  // Replay holds raw observations, so that old ones follow the statistics.
  Transitions batch = replay_.sample(size);
  batch.observations = encoder_(batch.observations);
  batch.next_observations = encoder_(batch.next_observations);
  Operand smoothing = 0;
  if (options_.target_noise > 0) {
    const double limit = options_.target_noise_clip;
    smoothing = clip(options_.target_noise * smoothing_.normal(batch.actions.shape()), -limit, limit);
  }
  return {batch, target_values(targets_, batch, smoothing)};
}

Tensor Ddpg::train_critics() {
  const auto [batch, targets] = draw_minibatch(options_.batch);
  Tensor features = stop_gradient(vision_(weights_, batch.observations));
  const Tensors terms = critic_loss(weights_, batch, targets);
  check_finite(terms["critic_loss"], "the critic_loss");
  means_.add("critic_gradient_norm", critic_optimizer_.step(grad(terms["critic_loss"], critic_weights())));
  for (const auto& [name, term] : terms) means_.add(name, term);
  return features;
}

void Ddpg::train_actor(const Tensor& observations) {
  const Tensor loss = actor_loss(weights_, observations);
  check_finite(loss, "the actor_loss");
  means_.add("actor_gradient_norm", actor_optimizer_.step(grad(loss, actor_weights())));
  means_.add("actor_loss", loss);
  blend(targets_, weights_, options_.tau);
}

std::vector<Loss> Ddpg::losses() {
  const auto minibatch =
      without_changing({{"replay", replay_.state()["generator"]}, {"smoothing", smoothing_.state()}}, [&] {
        return draw_minibatch(encoder_.has_images()
                                  ? std::min(options_.batch, rows_to_inspect(encoder_.size()))
                                  : options_.batch);
      });
  const Variables critics = critic_weights();
  const auto of_critics = [this, minibatch](const Tensors& weights) {
    const auto [batch, targets] = in_type_of(weights, minibatch);
    return critic_loss(weights, batch, targets).only({"critic_loss"});
  };
  const auto of_actor = [this, features = stop_gradient(vision_(weights_, minibatch.first.observations)),
                         fixed_critics = frozen(critics)](Tensors weights) {
    weights.add_all(in_type_of(weights, fixed_critics));
    return Tensors{{"actor_loss", actor_loss(weights, in_type_of(weights, features))}};
  };
  return {{"critic_loss", critics, of_critics}, {"actor_loss", actor_weights(), of_actor}};
}

// State

void Ddpg::set_progress(double progress) {
  actor_optimizer_.set_progress(progress);
  critic_optimizer_.set_progress(progress);
}

std::vector<Metric> Ddpg::take_metrics() {
  std::vector<Metric> metrics = means_.take();
  metrics.push_back(
      {"replay_fill", std::min(static_cast<double>(steps()) / static_cast<double>(options_.replay), 1.0)});
  return metrics;
}

Tensors Ddpg::gradients() const {
  Tensors all = actor_optimizer_.gradients();
  all.add_all(critic_optimizer_.gradients());
  return all;
}

int64_t Ddpg::warmup() const {
  return options_.warmup + std::llround(std::ceil(1 / options_.updates_per_step)) - 1;
}

Variables Ddpg::learned() const {
  Variables all = weights_;
  all.add_all(encoder_.state());
  all.add_all(targets_, "target.");
  return all;
}

Variables Ddpg::state() const {
  Variables all{{"warmup", warmup_.state()}, {"smoothing", smoothing_.state()}};
  all.add_all(learned());
  all.add_all(actor_optimizer_.state(), "actor_adam.");
  all.add_all(critic_optimizer_.state(), "critic_adam.");
  all.add_all(replay_.state(), "replay.");
  all.add_all(noise_.state(), "noise.");
  all.add_all(means_.state(), "metrics.");
  return all;
}

Policy Ddpg::policy() const {
  return Policy::snapshot(vision_.then(actor_), weights_, encoder_, spec_, /*squashes=*/true);
}

int64_t Ddpg::steps() const { return as_count(replay_.recorded().item()); }

}  // namespace pullback
