#include <mutex>

#include <pullback/algos/maml.h>
#include <pullback/algos/maml/derived.h>
#include <pullback/algos/maml/inner_loop.h>
#include <pullback/algos/maml/turns.h>
#include <pullback/algos/options.h>
#include <pullback/algos/vision.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/shards.h>
#include <pullback/engine/support/counts.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/nn/trust_region.h>

namespace pullback {
namespace {

Network make_actor(const MamlOptions& options, const Encoder& encoder, const ActionHead& head) {
  const Network vision =
      options.network ? Network::identity("actor", encoder.size()) : convolutions("actor", encoder);
  return vision.then(make_network(options, "actor", vision.outputs(), head.outputs(), /*output_scale=*/0.1));
}

/// The first steps of each episode, with the weight of them all. Checking whole batches would take minutes.
Trajectories opening_of(Trajectories batch) {
  const int64_t rows = std::min<int64_t>(1000, 4 * rows_to_inspect(batch.observations.shape()[-1]));
  const int64_t episodes = batch.step_weights.shape()[1], steps = std::max<int64_t>(rows / episodes, 1);
  const Tensor whole = sum(batch.step_weights);
  for (Tensor* field : {&batch.observations, &batch.actions}) *field = slice(*field, 0, 0, steps * episodes);
  for (Tensor* field : {&batch.log_probs, &batch.advantages, &batch.step_weights})
    *field = slice(*field, 0, 0, steps);
  batch.step_weights = batch.step_weights * (whole / sum(batch.step_weights));
  return batch;
}

}  // namespace

Maml::Maml(EnvironmentType environment, const MamlOptions& options)
    : Learner(settings_of(validated(options))),
      Algorithm(*this, {options.ranks}),
      environment_(std::move(environment)),
      spec_(within_limits(environment_.spec(), options)),
      options_(options),
      tasks_(spec_.task, options.held_out),
      encoder_(spec_.observation, options.normalize_observations, options.device),
      head_("actor", spec_.action, options.min_std),
      network_(make_actor(options, encoder_, head_)),
      objective_(
          [this](const Tensors& weights, const Tensor& seen) {
            // See `EpisodeSampler::seen`.
            const int64_t inputs = encoder_.size(), all = seen.shape()[-1];
            const Tensor masks = all > inputs ? slice(seen, -1, inputs, all) == 0 : Tensor();
            return head_.distribution(
                weights, ActionHead::masked(network_(weights, slice(seen, -1, 0, inputs)), masks));
          },
          options),
      weights_(parameters(initial_weights())),
      optimizer_(weights_, {.lr = options.lr, .max_norm = options.max_norm}),
      iterations_(tensor<int64_t>(0), "iterations"),
      updates_(tensor<int64_t>(0), "updates"),
      baseline_return_(tensor(0.0F, options.device), "usual_return"),
      means_({"return_before", "inner_gradient_norm", "meta_gradient_norm", "entropy", "kl"}, options.device),
      latest_gradient_(zeros_like(flatten(weights_))),
      descend_([this](const Tensor& gradient) { optimizer_.step(unflatten(gradient, weights_)); },
               {.name = "maml.descend"}) {}

Maml::~Maml() = default;

Tensors Maml::initial_weights() const {
  Generator generator(options_.seed, "weights", options_.device);
  Tensors initial = network_.init(generator);
  initial.add_all(head_.init(options_.initial_std, options_.device));
  return initial;
}

MetaPolicy Maml::meta_policy() const {
  return {frozen(weights_), frozen(encoder_.state()), stop_gradient(baseline_return_)};
}

Tensors Maml::mean_over_tasks(int64_t count, int64_t episodes, const Ranks& ranks,
                              const std::function<Tensors(InnerLoop&, int64_t)>& f) const {
  // A device has one queue, which further threads could only wait for.
  ThreadPool* const pool = options_.device.is_host() ? threads() : nullptr;
  const int64_t wanted =
      std::min<int64_t>(pool != nullptr ? pool->size() : 1, (count - 1) / ranks.size() + 1);
  if (lanes_.episodes != episodes || lanes_.wanted < wanted) {
    lanes_ = {};  // The environments may be scarce, so the old ones close first.
    lanes_ = {episodes, wanted, environment_.lanes(wanted, episodes)};
    lanes_.loops.resize(lanes_.environments.size());
  }
  std::mutex making;
  const auto in_lane = [&](int64_t task, size_t lane) {
    std::unique_ptr<InnerLoop> loop = std::move(lanes_.loops[lane]);  // One that throws is not used again.
    if (loop == nullptr) {
      const std::scoped_lock lock(making);
      loop = std::make_unique<InnerLoop>(
          std::make_unique<EpisodeSampler>(
              lanes_.environments[lane].make(episodes, {.device = options_.device}), network_, head_,
              initial_weights(), options_),
          objective_, options_);
    }
    Tensors results = f(*loop, task);
    lanes_.loops[lane] = std::move(loop);
    return results;
  };
  const Share own = own_share(ranks, count);
  Turns turns(own.first, own.first + own.size(), std::ssize(lanes_.loops));
  return mean_over_shards({pool, ranks, options_.device, std::ssize(lanes_.loops)}, count,
                          [&](int64_t task, size_t free_lane) {
                            // Built-in environments hide no state, so they need not wait.
                            if (environment_.is_plentiful) return in_lane(task, free_lane);
                            const Turns::Turn turn(turns, task);
                            return in_lane(task, turn.lane);
                          });
}

Envs& Maml::envs() {
  Envs* batch = nullptr;
  mean_over_tasks(1, episodes_for_testing(options_), {},
                  [&](InnerLoop& loop, int64_t) { return batch = &loop.envs(), Tensors(); });
  return *batch;
}

// Training

Collected Maml::collect_tasks(int64_t count) {
  const UseThreads shared(threads());
  const uint64_t seed = stream_key(options_.seed, "iteration", as_count(iterations_.item()));
  const std::vector<Task> tasks = tasks_.training(count, seed);
  const MetaPolicy start = meta_policy();
  kept_.assign(revisits_batches(options_) ? tasks.size() : 0, {});
  first_pass_ = mean_over_tasks(count, options_.episodes, options_.ranks, [&](InnerLoop& loop, int64_t task) {
    InnerLoop::Experience seen =
        loop.adapt(start, tasks[task], options_.inner_steps, stream_key(seed, "task", task));
    Tensors results = loop.meta_gradient(start.weights, tasks[task], seen.batches);
    results.add_all(seen.moments, "observed.");
    results.add_all({{"return_before", tensor(seen.returns.front())},
                     {"return_after", tensor(seen.returns.back())},
                     {"discounted_return", tensor(seen.discounted_return)},
                     {"inner_gradient_norms", tensor(seen.gradient_norms)},
                     {"last_steps", tensor(seen.steps.back())},
                     {"steps", sum(tensor(seen.steps))}});
    if (!kept_.empty()) kept_[task] = {tasks[task], std::move(seen.batches)};
    return results;
  });

  means_.add("return_before", first_pass_["return_before"].to(options_.device));
  if (options_.inner_steps > 0)
    means_.add("inner_gradient_norm",
               first_pass_["inner_gradient_norms"].to(options_.device) / options_.inner_steps);
  baseline_return_.assign(cast(first_pass_["discounted_return"], DType::float32).to(options_.device));
  iterations_.assign(iterations_ + 1);
  const auto total = [&](const char* name) { return first_pass_[name].item() * static_cast<double>(count); };
  return {std::llround(total("steps")),
          /*is_ready=*/true,
          {options_.episodes * count, static_cast<double>(options_.episodes) * total("return_after"),
           std::round(total("last_steps"))}};
}

std::vector<Loss> Maml::collect_losses() {
  collect_tasks(1);
  return losses();
}

void Maml::update() {
  if (first_pass_.size() == 0) fail("Maml::update: there is nothing to learn from; call collect() first");
  const UseThreads shared(threads());
  options_.outer == OuterStep::promp ? options_.device.pipeline([&] { promp_step(); }) : trpo_step();
  if (Normalizer* normalizer = encoder_.normalizer()) {
    const Tensor& mean = first_pass_["observed.mean"];
    normalizer->update(options_.tasks, mean, relu(first_pass_["observed.square"] - square(mean)));
  }
  first_pass_ = {};
  kept_.clear();
}

Tensors Maml::revisit(const std::function<Tensors(InnerLoop&, const Kept&)>& f) {
  return mean_over_tasks(std::ssize(kept_), options_.episodes, options_.ranks,
                         [&](InnerLoop& loop, int64_t task) { return f(loop, kept_[task]); });
}

// Rothfuss et al. (2019). Each epoch takes the inner steps again, from the weights as they now are.
void Maml::promp_step() {
  for (int64_t epoch = 0; epoch < options_.epochs; ++epoch) {
    const Tensors weights = frozen(weights_);
    const Tensors terms = epoch == 0 ? first_pass_ : revisit([&](InnerLoop& loop, const Kept& kept) {
      return loop.meta_gradient(weights, kept.task, kept.batches);
    });
    descend_(terms["gradient"]);
    note_update(terms);
    if (epoch > 0 && epoch + 1 == options_.epochs) means_.add("kl", terms["kl"]);
  }
}

void Maml::trpo_step() {
  const Tensors weights = frozen(weights_);
  const auto moved = [&](const Tensor& step) { return unflatten(flatten(weights) + step, weights); };
  const auto curvature = [&](const Tensor& direction) {
    return revisit([&](InnerLoop& loop, const Kept& kept) {
      return Tensors{{"product", loop.curvature(weights, kept.batches, direction)}};
    })["product"];
  };
  const auto attempt = [&](const Tensor& step) {
    const Tensors terms = revisit([trial = moved(step)](InnerLoop& loop, const Kept& kept) {
      return loop.meta_loss(trial, kept.batches);
    });
    return TrustRegionStep::Trial{-terms["loss"].item(), terms["kl"].item()};
  };
  const TrustRegionStep result =
      trust_region_step(-first_pass_["loss"].item(), -first_pass_["gradient"], curvature, attempt,
                        {.max_kl = options_.max_kl,
                         .damping = options_.cg_damping,
                         .cg_iterations = options_.cg_iterations,
                         .backtracks = 15,
                         .shrink = 0.8});
  if (result.outcome == TrustRegionStep::Outcome::non_finite)
    fail<NonFiniteError>("TRPO's step is not finite; a larger cg_damping steadies it");
  assign(weights_, moved(result.step));
  means_.add("kl", tensor(result.accepted() ? result.trials.back().kl : 0, options_.device));
  note_update(first_pass_);
}

void Maml::note_update(const Tensors& terms) {
  latest_gradient_ = terms["gradient"];
  means_.add("meta_gradient_norm", sqrt(sum(square(latest_gradient_))));
  means_.add("entropy", terms["entropy"]);
  updates_.assign(updates_ + 1);
}

std::vector<Trajectories> Maml::sample_batches(uint64_t seed) const {
  std::vector<Trajectories> batches;
  mean_over_tasks(1, options_.episodes, {}, [&](InnerLoop& loop, int64_t) {
    batches = loop.adapt(meta_policy(), tasks_.training(1, seed)[0], options_.inner_steps, seed).batches;
    return Tensors();
  });
  return batches;
}

std::vector<Loss> Maml::losses() {
  std::vector<Trajectories> batches = sample_batches(stream_key(options_.seed, "inspection"));
  for (Trajectories& batch : batches) batch = opening_of(batch);
  const auto outer = [this, batches](const Tensors& weights) {
    const Tensors terms = objective_.meta_loss(weights, in_type_of(weights, batches));
    Tensors used = terms.only({"loss", "policy_loss", "entropy"});
    if (options_.outer == OuterStep::trpo) used.add("kl", terms["kl"]);
    return used;
  };
  const auto inner = [this, batch = batches[0]](const Tensors& weights) {
    return Tensors{{"inner_loss", objective_.inner_loss(weights, in_type_of(weights, batch))}};
  };
  return {{"loss", weights_, outer}, {"inner_loss", weights_, inner}};
}

// State

Tensors Maml::gradients() const { return unflatten(latest_gradient_, weights_); }

Variables Maml::state() const {
  Variables all{{"iterations", iterations_}, {"updates", updates_}, {"usual_return", baseline_return_}};
  all.add_all(learned());
  all.add_all(optimizer_.state(), "adam.");
  all.add_all(means_.state(), "metrics.");
  return all;
}

Variables Maml::learned() const {
  Variables all = weights_;
  all.add_all(encoder_.state());
  return all;
}

Policy Maml::policy() const { return policy_with(weights_); }

Policy Maml::policy_with(const Tensors& weights) const {
  return Policy::snapshot(network_, weights, encoder_, spec_);
}

int64_t Maml::updates() const { return as_count(updates_.item()); }

}  // namespace pullback
