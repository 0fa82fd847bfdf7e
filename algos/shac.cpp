#include <utility>

#include <pullback/algos/action_head.h>
#include <pullback/algos/shac.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/graph/diagnose.h>
#include <pullback/envs/tensor/tensor_batch.h>
#include <pullback/nn/losses.h>

namespace pullback {

/// Some steps of every environment. Each list has an entry for each step.
struct Shac::Window {
  std::vector<Simulation> starts;
  std::vector<Tensor> actions, log_probs;
  std::vector<Outcome> outcomes;
  Simulation end;

  /// As [steps, environments, ...]
  template <class Entry>
  static Tensor stacked(const std::vector<Entry>& entries, Tensor Entry::*field) {
    std::vector<Tensor> all;
    for (const Entry& entry : entries) all.push_back(entry.*field);
    return stack(all, 0);
  }
  Tensor operator[](Tensor Outcome::*field) const { return stacked(outcomes, field); }
};

// The losses

Tensor Shac::features(const Tensors& weights, const Tensor& observations) const {
  return encoder_(observations, weights.contains("shift")
                                    ? std::optional(Standardization{weights["shift"], weights["scale"]})
                                    : std::nullopt);
}

Tensor Shac::value(const Tensors& weights, const Tensor& observations) const {
  const Tensor rows = reshape(observations, {-1, observations.shape()[-1]});
  return reshape(critic_(weights, features(weights, rows)),
                 observations.shape().replacing(observations.rank() - 1, observations.rank(), {}));
}

Shac::Window Shac::unroll(const Tensors& weights, const TensorSimulator& simulator, const Simulation& start,
                          const Tensor& noise, const Generator& generator) const {
  const ActionScale scale(envs_.spec().action);
  const auto row = [&](const std::vector<float>& values) {
    return cast(tensor(values, {std::ssize(values)}, noise.device()), noise.dtype());
  };
  const Tensor centre = row(scale.centre), radius = row(scale.radius);
  Window window;
  window.end = start;
  for (int64_t step = 0; step < noise.shape()[0]; ++step) {
    const Simulation& now = window.starts.emplace_back(window.end);
    const auto [unit, log_prob] =
        Gaussian(actor_(weights, features(weights, now.observations)), weights["actor.log_std"])
            .squash_noise(noise[step]);
    window.log_probs.push_back(log_prob);
    std::tie(window.end, window.outcomes.emplace_back()) =
        simulator.advance(now, window.actions.emplace_back(centre + radius * unit), generator);
  }
  return window;
}

// The discounted rewards, and the critic's value wherever the window or the time limit cuts an episode short.
Tensor Shac::actor_loss(const Tensors& weights, const Window& window) const {
  const Tensor rewards = weights["reward_scale"] * window[&Outcome::rewards],
               truncated = window[&Outcome::truncated];
  const Tensor has_ended = window[&Outcome::terminated] | truncated,
               always = !zeros_like(slice(has_ended, 0, 0, 1));
  const Tensor begins = cast(concatenate({always, slice(has_ended, 0, 0, -1)}, 0), rewards.dtype());
  // Without a critic only each environment's first episode is whole, and the others count for nothing.
  const Tensor counts =
      has_critic() ? begins
                   : cast(concatenate({always, zeros_like(slice(has_ended, 0, 0, -1))}, 0), begins.dtype());
  const Tensor discounts = scan(counts, options_.gamma * (1 - begins), Direction::forward);
  const Tensor bonus = -entropy_weight_.read(rewards.dtype()) * stack(window.log_probs, 0);
  Tensor returns = sum(discounts * (rewards + bonus), 0);
  if (has_critic()) {
    // A window is no longer than the time limit, so that strikes each environment once at most.
    const Tensor at_limit = sum(where(expand_dims(truncated, 2), window[&Outcome::next_observations], 0), 0);
    const Tensor shares =
        stack({sum(where(truncated, discounts, 0), 0), where(has_ended[-1], 0, discounts[-1])}, 0);
    const Tensor values = value(weights, stack({at_limit, window.outcomes.back().next_observations}, 0));
    returns = returns + options_.gamma * sum(shares * values, 0);
  }
  return -mean(returns) / rewards.shape()[0];
}

Tensor Shac::critic_loss(const Tensors& weights, const Tensor& observations, const Tensor& returns) const {
  return mean_squared_error(value(weights, observations), returns);
}

Tensors Shac::with_statistics(Tensors weights) const {
  weights.add("reward_scale", reward_scaler_.factor());
  if (options_.normalize_observations) {
    const Variables statistics = encoder_.state().under(Encoder::kPrefix);
    weights.add_all(statistics.only({"shift", "scale"}));
  }
  return weights;
}

// Learning

Collected Shac::collect(int64_t /*most_steps*/) {
  const UseThreads shared(threads());
  experience_ = play_();
  return {steps_ * options_.envs, /*is_ready=*/true, envs_.take_episodes()};
}

Shac::Experience Shac::play() {
  const Tensors weights = with_statistics(weights_);
  Simulation start = batch_.simulation();
  if (!has_critic()) start = batch_.simulator().restart(start, start.lengths > 0, batch_.generator());
  const Window window =
      unroll(weights, batch_.simulator(), start,
             exploration_.normal({steps_, options_.envs, envs_.spec().action.size()}), batch_.generator());
  const Tensor loss = actor_loss(weights, window);
  Tensors wanted = weights.starting_with("actor.");
  wanted.add("action", window.actions[0]);
  const Tensors slopes = grad(loss, wanted, {.allow_unused = true}),
                gradients = slopes.starting_with("actor.");

  const NoGrad constants;
  for (const auto& [name, gradient] : gradients)
    check_finite(gradient, "SHAC's gradient through the environment's step and observe");
  // The entropy bonus moves every weight, so the guards alone would never notice.
  flat_windows_.assign(where(max(abs(slopes["action"])) > 0, 0, flat_windows_ + 1));
  means_.add("actor_loss", loss);
  means_.add("entropy", -mean(stack(window.log_probs, 0)));
  for (int64_t step = 0; step < steps_; ++step) {
    Outcome outcome = window.outcomes[step];
    const Tensor& lengths = window.starts[step].lengths;
    // Of the later episodes only the short ones would end, and be counted.
    if (!has_critic()) outcome.terminated = outcome.terminated & (lengths == step);
    batch_.count(outcome, lengths);
  }
  batch_.move_to(window.end);

  const Tensor observations = Window::stacked(window.starts, &Simulation::observations);
  const Endings endings{window[&Outcome::terminated], window[&Outcome::truncated]};
  Tensor returns = reward_scaler_.scale(window[&Outcome::rewards], endings);
  if (has_critic()) {  // TD(λ)
    returns = generalized_advantages(returns, value(weights, observations),
                                     value(weights, window[&Outcome::next_observations]), endings,
                                     options_.gamma, options_.lambda)
                  .returns;
  }
  return {gradients.map([](const std::string&, const Tensor& x) { return stop_gradient(x); }),
          reshape(observations, {-1, observations.shape()[-1]}), reshape(returns, {-1})};
}

void Shac::update() {
  if (!experience_) fail("Shac::update: there is nothing to learn from; call collect() first");
  const UseThreads shared(threads());
  const Experience experience = *std::exchange(experience_, std::nullopt);
  options_.device.pipeline([&] {
    train_actor_(experience);
    for (int64_t epoch = 0; has_critic() && epoch < options_.epochs; ++epoch)
      train_critic_({{}, experience.observations, experience.returns});
  });
}

void Shac::train_actor(const Experience& experience) {
  means_.add("actor_gradient_norm", actor_optimizer_.step(experience.gradients));
  encoder_.update(experience.observations);
}

void Shac::train_critic(const Experience& experience) {
  const int64_t rows = experience.returns.count(), size = rows / std::min(options_.minibatches, rows);
  const Tensor order = shuffling_.permutation(rows);
  for (int64_t first = 0; first + size <= rows; first += size) {
    const auto minibatch = [&](const Tensor& all) {
      return take(stop_gradient(all), slice(order, 0, first, first + size), 0);
    };
    const Tensor loss = critic_loss(with_statistics(weights_.starting_with("critic.")),
                                    minibatch(experience.observations), minibatch(experience.returns));
    means_.add("critic_loss", loss);
    critic_optimizer_.value().step(grad(loss, weights_.starting_with("critic.")));
  }
}

// Inspection

std::vector<Loss> Shac::losses() {
  if (!experience_) fail("Shac::losses: there is nothing to learn from; call collect() first");
  constexpr int64_t kMostEnvironments = 16, kMostSteps = 32;  // Inspecting keeps every value.
  const int64_t count = std::min(options_.envs, kMostEnvironments);
  const auto simulator = std::make_shared<TensorSimulator>(batch_.environment(), count, options_.device);
  Simulation start = batch_.simulation();
  detail::for_each_tensor(start, [&](Tensor& x) { x = stop_gradient(slice(x, 0, 0, count)); });
  const Generator generator(options_.seed, "inspection", options_.device);
  const Tensor noise = Generator(generator).normal({steps_, count, envs_.spec().action.size()}),
               stream = stop_gradient(generator.state());
  const Tensors present = with_statistics(frozen(weights_)).map([](const std::string&, const Tensor& x) {
    return stop_gradient(x);
  });
  const auto beside_others = [present](const Tensors& given) {
    return in_type_of(given, present).map([&](const std::string& name, const Tensor& x) {
      return given.contains(name) ? given[name] : x;
    });
  };

  const auto of_actor = [=, this, early = slice(noise, 0, 0, kMostSteps)](const Tensors& given) {
    generator.state().assign(stream);
    const Tensors weights = beside_others(given);
    const Window window =
        unroll(weights, *simulator, in_type_of(given, start), in_type_of(given, early), generator);
    return Tensors{{"actor_loss", actor_loss(weights, window)}};
  };
  std::vector<Loss> all{{"actor_loss", weights_.starting_with("actor."), of_actor}};
  follow_through_time(present, *simulator, start, noise, all[0]);
  if (!has_critic()) return all;
  const auto some = [&](const Tensor& x) {
    return stop_gradient(slice(x, 0, 0, rows_to_inspect(encoder_.size())));
  };
  const auto of_critic = [=, this, observations = some(experience_->observations),
                          returns = some(experience_->returns)](const Tensors& given) {
    return Tensors{{"critic_loss", critic_loss(beside_others(given), in_type_of(given, observations),
                                               in_type_of(given, returns))}};
  };
  all.push_back({"critic_loss", weights_.starting_with("critic."), of_critic});
  return all;
}

// The gradient of a window's last reward by each state before it, and the ops of a step that stop gradients.
void Shac::follow_through_time(const Tensors& weights, const TensorSimulator& simulator, Simulation start,
                               const Tensor& noise, Loss& loss) const {
  constexpr size_t kMostSamples = 16;
  const NoGrad recording(false);
  const Generator generator(options_.seed, "inspection", options_.device);
  start.lengths = zeros_like(start.lengths);  // Or the time limit would cut every gradient at once.
  start.states = start.states.requires_grad();
  start.observations = simulator.observe(start.states);
  const Window window = unroll(weights, simulator, start, noise, generator);

  std::vector<Tensor> states;
  std::vector<Tensors> samples;
  for (size_t step = window.starts.size(); step-- > 0;) {
    states.push_back(window.starts[step].states);
    if (step % (window.starts.size() / kMostSamples + 1) > 0) continue;
    samples.push_back(
        {{"state", stop_gradient(states.back())}, {"action", stop_gradient(window.actions[step])}});
  }
  // A constant in the state, such as a task, matters as much at every step, and would hide the rest.
  const Tensor path = Window::stacked(window.starts, &Simulation::states),
               goes_on = expand_dims(Window::stacked(window.starts, &Simulation::lengths) > 0, 2);
  const auto later = [](const Tensor& x) { return slice(x, 0, 1, x.shape()[0]); };
  const Tensor moves = sum((later(path) != slice(path, 0, 0, -1)) & later(goes_on), {0, 1}) > 0;
  for (const Tensor& gradient :
       grad(sum(window.outcomes.back().rewards), states, {.create_graph = false, .allow_unused = true}))
    loss.through_time["simulator"].push_back(norm_of(values_of(where(moves, gradient, 0))));
  if (loss.through_time["simulator"][0] == 0)
    loss.through_time.clear();  // A sparse reward has nothing to follow.
  loss.findings = find_cuts(
      [&](const Tensors& given) {
        const TensorStep next = simulator.step(given["state"], given["action"], generator);
        return Tensors{{"the environment's reward", sum(next.rewards)},
                       {"the environment's next state", sum(next.state)},
                       {"the environment's observation", sum(simulator.observe(given["state"]))}};
      },
      samples);
}

// State

void Shac::set_progress(double progress) {
  actor_optimizer_.set_progress(progress);
  if (critic_optimizer_) critic_optimizer_->set_progress(progress);
  entropy_weight_.set_progress(progress);
}

Tensors Shac::gradients() const {
  Tensors all = actor_optimizer_.gradients();
  if (critic_optimizer_) all.add_all(critic_optimizer_->gradients());
  return all;
}

std::vector<std::string> Shac::warnings() const {
  constexpr int64_t kMostFlatWindows = 10;
  if (flat_windows_.read().item() < kMostFlatWindows) return {};
  return {
      "no gradient comes back through the environment to the actions, so SHAC cannot learn; explain names "
      "the op that cuts it"};
}

Variables Shac::learned() const {
  Variables all = weights_;
  all.add_all(encoder_.state());
  all.add_all(reward_scaler_.statistics(), "return_normalizer.");
  return all;
}

Variables Shac::state() const {
  Variables all{{"exploration", exploration_.state()},
                {"shuffle", shuffling_.state()},
                {"return_carry", reward_scaler_.carry()},
                {"flat_windows", flat_windows_}};
  all.add_all(learned());
  all.add_all(actor_optimizer_.state(), "actor_adam.");
  if (critic_optimizer_) all.add_all(critic_optimizer_->state(), "critic_adam.");
  all.add_all(means_.state(), "metrics.");
  return all;
}

Policy Shac::policy() const {
  Spec spec = envs_.spec();
  spec.observation = spec.observation.flattened();
  return Policy::snapshot(actor_, weights_, encoder_, spec, /*squashes=*/true);
}

}  // namespace pullback
