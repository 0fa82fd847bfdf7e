#include <pullback/algos/maml.h>
#include <pullback/algos/maml/crew.h>
#include <pullback/algos/maml/derived.h>
#include <pullback/algos/maml/worker.h>
#include <pullback/algos/parts/limits.h>
#include <pullback/algos/parts/option.h>
#include <pullback/engine/support/counts.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/nn/trust_region.h>

namespace pullback {
namespace {

/// The first steps of each episode, with the weight of them all. Checking whole batches would take minutes.
Trajectories opening_of(Trajectories batch) {
  constexpr int64_t kMostRows = 1000;
  const int64_t episodes = batch.shares.shape()[1], steps = std::max<int64_t>(kMostRows / episodes, 1);
  const Tensor whole = sum(batch.shares);
  for (Tensor* field : {&batch.observations, &batch.actions}) *field = slice(*field, 0, 0, steps * episodes);
  for (Tensor* field : {&batch.log_probs, &batch.advantages, &batch.shares})
    *field = slice(*field, 0, 0, steps);
  batch.shares = batch.shares * (whole / sum(batch.shares));
  return batch;
}

}  // namespace

Maml::Maml(EnvironmentType environment, const MamlOptions& options)
    : environment_(std::move(environment)),
      spec_(within_limits(environment_.spec(), options)),
      options_(options),
      tasks_(spec_.task, options.held_out),
      head_("actor", spec_.action, options.min_std),
      network_("actor", spec_.observation.size(), options.hidden, head_.outputs(), options.activation,
               options.precision),
      objective_(
          [this](const Tensors& weights, const Tensor& observations) {
            return head_.distribution(weights, network_(weights, observations));
          },
          options),
      weights_(parameters(initial_weights())),
      optimizer_(weights_, {.lr = options.lr, .max_norm = options.max_norm}),
      iterations_(tensor<int64_t>(0), "iterations"),
      updates_(tensor<int64_t>(0), "updates"),
      usual_return_(tensor(0.0F, options.device), "usual_return"),
      finished_(zeros({3}, DType::float64), "finished"),
      means_({"return_before", "inner_gradient_norm", "meta_gradient_norm", "entropy", "kl"}),
      crew_(std::make_unique<Crew>(std::bind_front(&Maml::make_worker, this))),
      latest_gradient_(zeros_like(flatten(weights_))),
      descend_([this](const Tensor& gradient) { optimizer_.step(unflatten(gradient, weights_)); },
               {.name = "maml.descend"}) {}

Maml::~Maml() = default;

Tensors Maml::initial_weights() const {
  Generator generator(options_.seed, "weights", options_.device);
  Tensors initial = network_.init(generator, /*output_scale=*/0.1);
  initial.add_all(head_.init(options_.initial_std, options_.device));
  return initial;
}

std::unique_ptr<TaskWorker> Maml::make_worker(int64_t episodes) const {
  auto player = std::make_unique<EpisodePlayer>(environment_.make(episodes, {.device = options_.device}),
                                                network_, head_, initial_weights(), options_);
  return std::make_unique<TaskWorker>(std::move(player), objective_, options_);
}

Team Maml::team() const {
  // A device has one queue, which further threads could only wait for.
  const bool shares_tasks = options_.device.is_host() && spec_.thread_safe;
  return {shares_tasks ? threads() : nullptr, options_.ranks, options_.device};
}

// Training

int64_t Maml::collect_tasks(int64_t count) {
  const UseThreads shared(threads());
  const uint64_t seed = stream_key(options_.seed, "iteration", as_count(iterations_.item()));
  const std::vector<Task> tasks = tasks_.training(count, seed);
  const Tensors weights = frozen(weights_);
  const Tensor usual_return = stop_gradient(usual_return_);
  kept_.assign(revisits_batches(options_) ? tasks.size() : 0, {});

  first_pass_ = crew_->mean(count, options_.episodes, team(), [&](TaskWorker& worker, int64_t task) {
    TaskWorker::Experience seen = worker.adapt(weights, tasks[task], options_.inner_steps,
                                               stream_key(seed, "task", task), usual_return);
    Tensors results = worker.meta_gradient(weights, tasks[task], seen.batches);
    results.add_all({{"return_before", tensor(seen.returns.front())},
                     {"return_after", tensor(seen.returns.back())},
                     {"discounted_return", tensor(seen.discounted_return)},
                     {"inner_gradient_norms", tensor(seen.gradient_norms)},
                     {"last_steps", tensor(seen.steps.back())},
                     {"steps", sum(tensor(seen.steps))}});
    if (!kept_.empty()) kept_[task] = {tasks[task], std::move(seen.batches)};
    return results;
  });

  const auto total = [&](const char* name) { return first_pass_[name].item() * static_cast<double>(count); };
  const auto episodes = static_cast<double>(options_.episodes);
  finished_.assign(finished_ + tensor({episodes * static_cast<double>(count),
                                       episodes * total("return_after"), std::round(total("last_steps"))}));
  means_.add("return_before", first_pass_["return_before"]);
  if (options_.inner_steps > 0)
    means_.add("inner_gradient_norm", first_pass_["inner_gradient_norms"] / options_.inner_steps);
  usual_return_.assign(cast(first_pass_["discounted_return"], DType::float32).to(options_.device));
  iterations_.assign(iterations_ + 1);
  return std::llround(total("steps"));
}

void Maml::update() {
  if (first_pass_.size() == 0) fail("Maml::update: there is nothing to learn from; call collect() first");
  const UseThreads shared(threads());
  options_.outer == OuterStep::promp ? promp_step() : trpo_step();
  first_pass_ = {};
  kept_.clear();
}

Tensors Maml::revisit(const std::function<Tensors(TaskWorker&, const Kept&)>& f) {
  return crew_->mean(std::ssize(kept_), options_.episodes, team(),
                     [&](TaskWorker& worker, int64_t task) { return f(worker, kept_[task]); });
}

// Rothfuss et al. (2019). Each epoch takes the inner steps again, from the weights as they now are.
void Maml::promp_step() {
  for (int64_t epoch = 0; epoch < options_.epochs; ++epoch) {
    const Tensors weights = frozen(weights_);
    const Tensors terms = epoch == 0 ? first_pass_ : revisit([&](TaskWorker& worker, const Kept& kept) {
      return worker.meta_gradient(weights, kept.task, kept.batches);
    });
    descend_(terms["gradient"]);
    note_update(terms);
    if (epoch > 0 && epoch + 1 == options_.epochs) means_.add("kl", terms["kl"].to(Device::cpu()));
  }
}

void Maml::trpo_step() {
  const Tensors weights = frozen(weights_);
  const auto moved = [&](const Tensor& step) { return unflatten(flatten(weights) + step, weights); };
  const auto curvature = [&](const Tensor& direction) {
    return revisit([&](TaskWorker& worker, const Kept& kept) {
      return Tensors{{"product", worker.curvature(weights, kept.batches, direction)}};
    })["product"];
  };
  const auto attempt = [&](const Tensor& step) {
    const Tensors terms = revisit([trial = moved(step)](TaskWorker& worker, const Kept& kept) {
      return worker.meta_loss(trial, kept.batches);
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
  means_.add("kl", tensor(result.accepted() ? result.trials.back().kl : 0));
  note_update(first_pass_);
}

void Maml::note_update(const Tensors& terms) {
  latest_gradient_ = terms["gradient"];
  means_.add("meta_gradient_norm", sqrt(sum(square(latest_gradient_))).to(Device::cpu()));
  means_.add("entropy", terms["entropy"].to(Device::cpu()));
  updates_.assign(updates_ + 1);
}

std::vector<Trajectories> Maml::sample_batches(uint64_t seed) const {
  return crew_->borrow(options_.episodes)
      ->adapt(frozen(weights_), tasks_.training(1, seed)[0], options_.inner_steps, seed,
              stop_gradient(usual_return_))
      .batches;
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

Episodes Maml::take_episodes() {
  const std::vector<double> totals = finished_.read().to_vector<double>();
  finished_.assign(zeros_like(finished_));
  return {as_count(totals[0]), totals[1], totals[2]};
}

Tensors Maml::gradients() const { return unflatten(latest_gradient_, weights_); }

Variables Maml::state() const {
  Variables all{{"iterations", iterations_},
                {"updates", updates_},
                {"usual_return", usual_return_},
                {"finished", finished_}};
  all.add_all(weights_);
  all.add_all(optimizer_.state(), "adam.");
  all.add_all(means_.state(), "metrics.");
  return all;
}

Settings Maml::settings() const { return settings_of(options_); }

Variables Maml::learned() const { return weights_; }

Policy Maml::policy() const { return policy_with(weights_); }

Policy Maml::policy_with(const Tensors& weights) const {
  return Policy::snapshot(
      {.network = network_, .weights = weights, .action = spec_.action, .spaces = spec_.spaces});
}

int64_t Maml::updates() const { return as_count(updates_.item()); }

}  // namespace pullback
