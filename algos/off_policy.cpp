#include <algorithm>
#include <utility>

#include <pullback/algos/advantages.h>
#include <pullback/algos/off_policy.h>
#include <pullback/algos/vision.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/support/counts.h>
#include <pullback/engine/support/require.h>
#include <pullback/nn/losses.h>

namespace pullback {
namespace {

void require_fit(const Space& action, int64_t memory) {
  constexpr const char* kThese = "DDPG, TD3 and SAC";
  if (action.kind != Space::Kind::box) {
    fail<InputError>(kThese, " need continuous actions, but this action space is ",
                     action.is_discrete() ? text("Discrete(", action.choices, ')') : "no Box", "; use PPO");
  }
  for (int64_t i = 0; i < action.size(); ++i) {
    if (action.is_bounded(i)) continue;
    fail<InputError>(kThese, " need bounded actions, but element ", i, " has bounds [", action.low[i], ", ",
                     action.high[i], ']');
  }
  if (memory > 0)
    fail<InputError>(kThese, " cannot train memory, because they learn from single steps; use PPO");
}

bool is_loss(const std::string& name) { return name.ends_with("_loss"); }

}  // namespace

OffPolicy::OffPolicy(Design given)
    : Agent(given.settings),
      design_([&] {
        require_fit(given.spec.action, given.memory);
        if (given.batch > given.replay)
          fail<InputError>("batch (", given.batch, ") is larger than replay (", given.replay, ')');
        return std::move(given);
      }()),
      encoder_(design_.spec.observation, design_.normalizes, design_.device),
      vision_(design_.sees_pixels ? Network::identity("actor", encoder_.size())
                                  : convolutions("actor", encoder_)),
      actor_(design_.make_network("actor", vision_.outputs(),
                                  design_.outputs_per_element * design_.spec.action.size())),
      smoothing_(design_.seed, "smoothing", design_.device),
      critics_([&] {
        std::vector<Network> all;
        for (int64_t i = 0; i < design_.critics; ++i)
          all.push_back(
              design_.make_network(text("critic", i), vision_.outputs() + design_.spec.action.size(), 1));
        return all;
      }()),
      weights_(parameters(initial_weights())),
      targets_(variables(design_.has_target_actor ? weights_ : critic_weights())),
      actor_optimizer_(actor_weights(), design_.actor_adam),
      critic_optimizer_(critic_weights(), design_.critic_adam),
      replay_(design_.replay, design_.spec, design_.seed, design_.device),
      warmup_(design_.seed, "warmup", design_.device),
      means_(
          [&] {
            std::vector<std::string> names{"critic_loss", "actor_loss", "q", "critic_gradient_norm",
                                           "actor_gradient_norm"};
            names.insert(names.end(), design_.more_metrics.begin(), design_.more_metrics.end());
            return names;
          }(),
          design_.device) {
  for (const Network& network : {actor_, critics_[0]}) require_fit(design_.spec.action, network.state_size());
}

Variables OffPolicy::critic_weights() const {
  Variables own = weights_.starting_with("critic");
  if (!vision_.is_identity()) own.add_all(weights_.starting_with("actor.image"));
  return own;
}

Variables OffPolicy::actor_weights() const {
  const Variables others = critic_weights();
  Variables own;
  for (const auto& [name, weight] : weights_) {
    if (!others.contains(name)) own.add(name, weight);
  }
  return own;
}

Tensors OffPolicy::initial_weights() const {
  Generator generator(design_.seed, "weights", design_.device);
  Tensors initial = vision_.then(actor_).init(generator);
  for (const Network& critic : critics_) initial.add_all(critic.init(generator));
  initial.add_all(design_.more_weights);
  return initial;
}

// Collecting

Tensor OffPolicy::act(const Tensor& observations) {
  const UseThreads shared(threads());
  Tensor actions = act_(observations);
  awaits_outcome_ = true;
  return actions;
}

Tensor OffPolicy::choose_and_record(const Tensor& observations) {
  if (const Shape expected{design_.spec.count, design_.spec.observation.size()};
      observations.shape() != expected)
    fail("act: the observations must be ", expected, ", but are ", describe(observations));
  const NoGrad no_grad;
  const Tensor is_warm = replay_.recorded() >= design_.warmup,
               chosen = explore(features_of(observations), is_warm);
  const Tensor actions = where(is_warm, chosen, 2 * warmup_.uniform(chosen.shape()) - 1);
  replay_.record_actions(observations, actions);
  return ActionScale(design_.spec.action)(actions);
}

void OffPolicy::observe(const Outcome& outcome) {
  if (!awaits_outcome_) fail("observe: there is no action for this outcome; call act() first");
  observe_(outcome);
  awaits_outcome_ = false;
}

void OffPolicy::record(const Outcome& outcome) {
  replay_.record_outcome(outcome);
  encoder_.update(replay_.latest_observations());
  note_ends(outcome.terminated | outcome.truncated);
}

// Learning

int64_t OffPolicy::updates_due(int64_t steps) const {
  return static_cast<int64_t>(static_cast<double>(std::max<int64_t>(steps - design_.warmup, 0)) *
                              design_.updates_per_step);
}

int64_t OffPolicy::steps_until_ready() const {
  const int64_t start = steps(), made = updates();
  int64_t count = 0;
  while (updates_due(start + count * design_.spec.count) <= made) ++count;
  return count;
}

void OffPolicy::update() {
  const int64_t due = updates_due(steps());
  int64_t made = updates();
  if (made >= due) fail("update: no update is due; wait until ready() is true");
  const UseThreads shared(threads());
  design_.device.pipeline([&] {
    while (made < due) {
      const bool trains_actor = ++made % design_.actor_delay == 0;
      // On the CPU, the actor's checks would keep one plan from writing the critics in place.
      design_.device.is_host() ? learn(trains_actor) : learn_(trains_actor);
    }
  });
}

void OffPolicy::learn(bool trains_actor) {
  const Tensor features = train_critics_();
  if (trains_actor) train_actor_(features);
}

Tensor OffPolicy::q_value(size_t critic, const Tensors& weights, const Tensor& features,
                          const Tensor& actions) const {
  return squeeze(critics_[critic](weights, concatenate({features, actions}, -1)), -1);
}

Tensor OffPolicy::lowest_q_value(const Tensors& weights, const Tensor& features,
                                 const Tensor& actions) const {
  Tensor lowest = q_value(0, weights, features, actions);
  for (size_t critic = 1; critic < critics_.size(); ++critic)
    lowest = minimum(lowest, q_value(critic, weights, features, actions));
  return lowest;
}

Tensor OffPolicy::bootstrapped(const Transitions& batch, const Tensor& future) const {
  require_same_shape("target_values", future, batch.rewards);
  require_same_shape("target_values", future, batch.terminated);
  return clip_rewards(batch.rewards, design_.reward_clip) +
         where(batch.terminated, 0, design_.gamma * future);
}

Tensors OffPolicy::critic_loss(const Tensors& weights, const Transitions& batch,
                               const Tensor& target_values) const {
  const Tensor seen = vision_(weights, batch.observations);
  const Tensor first = q_value(0, weights, seen, batch.actions);
  Tensor loss = mean_squared_error(first, target_values);
  for (size_t critic = 1; critic < critics_.size(); ++critic) {
    loss = loss + mean_squared_error(q_value(critic, weights, seen, batch.actions), target_values);
  }
  return {{"critic_loss", loss}, {"q", mean(first)}};
}

std::pair<Transitions, Tensor> OffPolicy::draw_minibatch(int64_t size) {
  // Replay holds raw observations, so that old ones follow the statistics.
  Transitions batch = replay_.sample(size);
  batch.observations = encoder_(batch.observations);
  batch.next_observations = encoder_(batch.next_observations);
  return {batch, draw_target_values(batch)};
}

Tensor OffPolicy::train_critics() {
  const auto [batch, targets] = draw_minibatch(design_.batch);
  Tensor features = stop_gradient(vision_(weights_, batch.observations));
  const Tensors terms = critic_loss(weights_, batch, targets);
  check_finite(terms["critic_loss"], "the critic_loss");
  means_.add("critic_gradient_norm", critic_optimizer_.step(grad(terms["critic_loss"], critic_weights())));
  for (const auto& [name, term] : terms) means_.add(name, term);
  return features;
}

void OffPolicy::train_actor(const Tensor& features) {
  Tensor total;
  for (const auto& [name, term] : actor_terms(weights_, features, draw_for_actor(design_.batch))) {
    means_.add(name, term);
    if (!is_loss(name)) continue;
    check_finite(term, "the " + name);
    total = total.defined() ? total + term : term;
  }
  means_.add("actor_gradient_norm", actor_optimizer_.step(grad(total, actor_weights())));
  blend(targets_, design_.has_target_actor ? weights_ : critic_weights(), design_.tau);
}

std::vector<Loss> OffPolicy::losses() {
  const int64_t rows =
      encoder_.has_images() ? std::min(design_.batch, rows_to_inspect(encoder_.size())) : design_.batch;
  const Variables streams{{"replay", replay_.state()["generator"]}, {"smoothing", smoothing_.state()}};
  Tensors drawn;
  const auto minibatch = without_changing(streams, [&] {
    auto both = draw_minibatch(rows);
    drawn = draw_for_actor(rows);
    return both;
  });
  const auto of_critics = [this, minibatch](const Tensors& weights) {
    const auto [batch, targets] = in_type_of(weights, minibatch);
    return critic_loss(weights, batch, targets).only({"critic_loss"});
  };
  std::vector<Loss> all{{"critic_loss", critic_weights(), of_critics}};

  // Each of the others is a function of its own weights alone.
  const Tensor features = stop_gradient(vision_(weights_, minibatch.first.observations));
  for (const std::string& term : actor_terms(weights_, features, drawn).names()) {
    if (!is_loss(term)) continue;
    Variables own;
    Tensors fixed = frozen(critic_weights());
    for (const auto& [name, weight] : actor_weights()) {
      const bool is_own = name.starts_with("actor.") == (term == "actor_loss");
      is_own ? own.add(name, weight) : fixed.add(name, stop_gradient(weight));
    }
    all.push_back({term, own, [=, this](Tensors weights) {
                     weights.add_all(in_type_of(weights, fixed));
                     return actor_terms(weights, in_type_of(weights, features), in_type_of(weights, drawn))
                         .only({term});
                   }});
  }
  return all;
}

// State

void OffPolicy::set_progress(double progress) {
  actor_optimizer_.set_progress(progress);
  critic_optimizer_.set_progress(progress);
}

std::vector<Metric> OffPolicy::take_metrics() {
  std::vector<Metric> metrics = means_.take();
  metrics.push_back(
      {"replay_fill", std::min(static_cast<double>(steps()) / static_cast<double>(design_.replay), 1.0)});
  return metrics;
}

Tensors OffPolicy::gradients() const {
  Tensors all = actor_optimizer_.gradients();
  all.add_all(critic_optimizer_.gradients());
  return all;
}

int64_t OffPolicy::warmup() const {
  return design_.warmup + std::llround(std::ceil(1 / design_.updates_per_step)) - 1;
}

Variables OffPolicy::learned() const {
  Variables all = weights_;
  all.add_all(encoder_.state());
  all.add_all(targets_, "target.");
  return all;
}

Variables OffPolicy::state() const {
  Variables all{{"warmup", warmup_.state()}, {"smoothing", smoothing_.state()}};
  all.add_all(learned());
  all.add_all(actor_optimizer_.state(), "actor_adam.");
  all.add_all(critic_optimizer_.state(), "critic_adam.");
  all.add_all(replay_.state(), "replay.");
  all.add_all(means_.state(), "metrics.");
  return all;
}

int64_t OffPolicy::steps() const { return as_count(replay_.recorded().item()); }

}  // namespace pullback
