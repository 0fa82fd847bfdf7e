#include <algorithm>
#include <utility>

#include <pullback/algos/options.h>
#include <pullback/algos/spdl.h>
#include <pullback/algos/spdl/resolve.h>
#include <pullback/algos/support/packing.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/support/stream_key.h>

namespace pullback {
namespace {

std::vector<double> deviations_of(const FullGaussian& gaussian) {
  const Tensor covariance = gaussian.covariance();
  const int64_t size = covariance.shape()[0];
  std::vector<double> deviations(size);
  for (int64_t i = 0; i < size; ++i) deviations[i] = std::sqrt(covariance.data<double>()[i * size + i]);
  return deviations;
}

}  // namespace

SelfPacedTeacher::SelfPacedTeacher(TaskBounds bounds, const SpdlOptions& options)
    : bounds_(std::move(bounds)),
      options_(validated(options)),
      distribution_(initial_gaussian(options, bounds_)),
      target_(target_gaussian(options, bounds_)),
      optimizer_(spdl_optimizer(options, bounds_)) {
  if (!options.alpha_function) options_.alpha_function = options.alpha;
  set_weights(distribution_.weights());
}

Settings SelfPacedTeacher::settings() const {
  Settings all = settings_of(options_, "teacher_seed");
  std::vector<double> low = bounds_.low(), high = bounds_.high();
  all["lowest_task"] = value_text({{}, &low, {}});
  all["highest_task"] = value_text({{}, &high, {}});
  return all;
}

void SelfPacedTeacher::set_weights(const Tensor& weights) {
  if (const Shape& shape = target_.weights().shape(); weights.shape() != shape)
    fail<InputError>("the teacher's weights must be ", shape, ", but are ", describe(weights));
  const Tensor wide = cast(stop_gradient(weights).to(Device::cpu()), DType::float64);
  if (!std::isfinite(kl_divergence(FullGaussian(wide), target_).item()))
    fail<InputError>(
        "the teacher's distribution must be finite, and at a finite KL divergence from the target");
  distribution_ = FullGaussian(wide);
}

// Episodes

SelfPacedTeacher::Episode& SelfPacedTeacher::episode_in(int64_t environment) {
  constexpr int64_t kMostEnvironments = 1 << 20;
  if (environment < 0 || environment >= kMostEnvironments)
    fail<InputError>("environments are numbered from 0 to ", kMostEnvironments - 1, ", but got ",
                     environment);
  if (environment >= std::ssize(state_.episodes)) state_.episodes.resize(environment + 1);
  return state_.episodes[environment];
}

std::vector<double> SelfPacedTeacher::as_task(const std::vector<double>& point) const {
  std::vector<double> task = bounds_.clip(point);
  for (double& element : task) element = static_cast<float>(element);
  return task;
}

std::vector<double> SelfPacedTeacher::sample_task(int64_t environment) {
  Episode& episode = episode_in(environment);
  Rng rng(stream_key(options_.seed, "task", state_.draws++));
  const auto [point, log_prob] = distribution_.sample(rng);
  state_.unreported.clipped.add(bounds_.clip(point) == point ? 0 : 1);
  episode.visit.point = point;
  episode.visit.log_prob = log_prob;
  return episode.task = as_task(point);
}

std::vector<double> SelfPacedTeacher::non_exploratory_task() {
  Rng rng(stream_key(options_.seed, "spare task", state_.spare_draws++));
  return as_task(distribution_.sample(rng).point);
}

void SelfPacedTeacher::record_initial_state(const std::vector<double>& state, int64_t environment) {
  if (state.empty()) fail<InputError>("an initial state needs at least one element");
  // In the buffer it would spoil every later update, because one that fails forgets nothing.
  if (!std::ranges::all_of(state, [](double element) { return std::isfinite(element); }))
    fail<NonFiniteError>("the teacher was given an initial state that is not finite");
  Episode& episode = episode_in(environment);
  if (!episode.visit.state.empty()) episode = {episode.task, episode.visit};  // The last one was abandoned.
  episode.visit.state = state;
}

void SelfPacedTeacher::record_reward(double reward, int64_t environment) {
  if (!std::isfinite(reward)) fail<NonFiniteError>("the teacher was given a reward of ", reward);
  Episode& episode = episode_in(environment);
  episode.earned += episode.discount * reward;
  episode.discount *= options_.discount_factor;
  ++state_.steps;
  state_.is_due |= state_.steps >= options_.update_offset && state_.steps % options_.update_frequency == 0;
}

void SelfPacedTeacher::episodic_update(const std::vector<double>& task, int64_t environment) {
  bounds_.require_task(task);
  Episode& episode = episode_in(environment);
  Visit& visit = episode.visit;
  if (visit.state.empty()) fail("episodic_update: this episode has had no record_initial_state");
  if (!state_.buffer.empty() && state_.buffer[0].state.size() != visit.state.size()) {
    fail<InputError>("this episode's initial state has ", visit.state.size(),
                     " elements, but earlier ones had ", state_.buffer[0].state.size());
  }
  // TeachMyAgent scores the clipped task as if it had been drawn.
  if (options_.reference || task != episode.task) visit.point = task;
  if (task != episode.task) visit.log_prob = distribution_.log_prob(tensor(task, {1, bounds_.size()})).item();
  state_.buffer.push_back(std::move(visit));
  if (std::ssize(state_.buffer) > options_.max_context_buffer_size) state_.buffer.pop_front();
  state_.returns.add(episode.earned);
  episode = {};
}

// Learning

Tensor SelfPacedTeacher::rows_of(std::vector<double> Visit::*field) const {
  std::vector<double> rows;
  for (const Visit& visit : state_.buffer)
    rows.insert(rows.end(), (visit.*field).begin(), (visit.*field).end());
  return tensor(rows, {std::ssize(state_.buffer), std::ssize(state_.buffer[0].*field)});
}

Tensor SelfPacedTeacher::estimate_values() const {
  if (!value_estimator) fail<InputError>("the teacher needs a value_estimator before it can update");
  const Tensor values = value_estimator(rows_of(&Visit::state));
  if (const Shape shape{std::ssize(state_.buffer)}; !values.defined() || values.shape() != shape) {
    fail<InputError>("the value_estimator must give values of shape ", shape,
                     ", one for each state, but gave ", values.defined() ? describe(values) : "nothing");
  }
  return cast(stop_gradient(values).to(Device::cpu()), DType::float64);
}

SpdlBatch SelfPacedTeacher::batch() const {
  if (state_.returns.count == 0 || state_.buffer.empty())
    fail("no episode has ended since the teacher's last update");
  const Tensor tasks = rows_of(&Visit::point), values = estimate_values();
  const double performance = options_.use_avg_performance ? state_.returns.mean() : mean(values).item();
  const Tensor alpha = tensor(options_.alpha_function(state_.updates + 1, performance, target_kl()));
  // TeachMyAgent takes every task for a draw from the present distribution, and has no baseline.
  if (options_.reference) return {tasks, distribution_.log_prob(tasks), values, target_.weights(), alpha};
  std::vector<double> log_probs(state_.buffer.size());
  std::ranges::transform(state_.buffer, log_probs.begin(), &Visit::log_prob);
  return {tasks, tensor(log_probs), values - mean(values), target_.weights(), alpha};
}

SpdlUpdate::Result SelfPacedTeacher::update_if_due() {
  if (!std::exchange(state_.is_due, false)) return SpdlUpdate::Result::not_due;
  return state_.returns.count > 0 ? update() : SpdlUpdate::Result::no_episodes;
}

std::vector<Loss> SelfPacedTeacher::losses() const {
  if (!ready()) fail("the teacher has seen too few episodes for a loss; wait until ready() is true");
  const Tensor& start = distribution_.weights();
  const auto objective = [experience = batch()](const Tensors& weights) {
    return spdl_objective(weights["teacher"], in_type_of(weights, experience))
        .only({"objective", "expected_value", "target_kl"});
  };
  const auto slope = [start](const Tensors& weights) {
    const Tensor &flat = weights["teacher"], along = cos(arange(flat.count(), flat.dtype()));
    return Tensors{
        {"curvature", sum(along * grad(detail::spdl_step_kl(flat, in_type_of(weights, start)), flat))}};
  };
  const Variables weights = parameters({{"teacher", start}});
  return {{"objective", weights, objective}, {"curvature", weights, slope}};
}

SpdlUpdate::Result SelfPacedTeacher::update() {
  using Result = SpdlUpdate::Result;
  using Search = TrustRegionStep::Outcome;
  const SpdlBatch experience = batch();
  // From below the floor, where only a user can put it, no step within the trust region would be allowed.
  const Tensor before = options_.reference ? distribution_.weights()
                                           : optimizer_.floored(distribution_.weights(), target_.weights());
  const auto [after, gradient, search] = optimizer_.step(before, experience);
  const int64_t number = state_.updates + 1;
  if (search.outcome == Search::non_finite) {
    const auto is_finite = [](const Tensor& x) { return std::isfinite(sum(x).item()); };
    fail<NonFiniteError>("the teacher's update ", number, " left its distribution as it was, because ",
                         !is_finite(experience.values)  ? "a value"
                         : !is_finite(experience.alpha) ? "alpha"
                                                        : "its step",
                         " is not finite");
  }

  distribution_ = FullGaussian(after);
  state_.updates = number;
  if (history().size() >= kLongestHistory) state_.history.erase(state_.history.begin());
  state_.history.push_back(
      {.result = search.accepted()                ? Result::moved
                 : search.outcome == Search::flat ? Result::flat
                                                  : Result::rejected,
       .number = number,
       .steps = state_.steps,
       .mean = distribution_.mean().to_vector<double>(),
       .covariance = distribution_.covariance().to_vector<double>(),
       .target_kl = target_kl(),
       .teacher_kl = detail::spdl_step_kl(after, before).item(),
       .alpha = experience.alpha.item(),
       .effective_task_share = spdl_objective(before, experience)["effective_task_share"].item()});
  const SpdlUpdate& entry = history().back();
  state_.unreported.alpha.add(entry.alpha);
  state_.unreported.teacher_kl.add(entry.teacher_kl);
  state_.unreported.effective.add(entry.effective_task_share);
  state_.unreported.rejected.add(entry.result == Result::rejected ? 1 : 0);
  state_.returns = {};
  if (options_.reset_contexts) state_.buffer.clear();
  return entry.result;
}

// Records

std::vector<Metric> SelfPacedTeacher::take_metrics() {
  const auto [clipped, alpha, teacher_kl, effective, rejected] = std::exchange(state_.unreported, {});
  std::vector<Metric> metrics{{"target_kl", target_kl()},
                              {"alpha", alpha.mean()},
                              {"clipped_task_share", clipped.mean()},
                              {"teacher_kl", teacher_kl.mean()},
                              {"effective_task_share", effective.mean()},
                              {"rejected_step_share", rejected.mean()}};
  const std::vector<double> deviations = deviations_of(distribution_);
  for (int64_t i = 0; i < bounds_.size(); ++i) {
    metrics.push_back({text("task_mean_", i), distribution_.mean().data<double>()[i]});
    metrics.push_back({text("task_std_", i), deviations[i]});
  }
  return metrics;
}

std::optional<TaskTarget> SelfPacedTeacher::task_target() const {
  return TaskTarget{bounds_.low(), bounds_.high(), target_.mean().to_vector<double>(),
                    deviations_of(target_)};
}

std::vector<std::string> SelfPacedTeacher::warnings() const {
  if (history().empty() || history().back().target_kl <= options_.max_kl) return {};
  const SpdlUpdate& last = history().back();
  if (last.result == SpdlUpdate::Result::rejected)
    return {"no step passed the teacher's line search in an update; rejected_step_share counts these"};
  if (last.result == SpdlUpdate::Result::flat && last.number >= options_.alpha.offset) {
    return {
        "the teacher is stuck short of its target: the values of its tasks are all equal, and alpha is 0, as "
        "it is while the performance is not above 0"};
  }
  // A step moves the mean by a fraction of the deviation.
  const std::vector<double> own = deviations_of(distribution_), wanted = deviations_of(target_),
                            goal = target_.mean().to_vector<double>();
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i] < wanted[i] / 2 && std::abs(last.mean[i] - goal[i]) > 10 * wanted[i]) {
      return {text("the teacher is narrower than its target in element ", i,
                   " of the task while still far from it, so it may stall; give it a std_lower_bound")};
    }
  }
  return {};
}

void SpdlUpdate::pack(Packer& packer) {
  packer("result", result);
  packer("number", number);
  packer("steps", steps);
  packer("mean", mean);
  packer("covariance", covariance);
  packer("target_kl", target_kl);
  packer("teacher_kl", teacher_kl);
  packer("alpha", alpha);
  packer("effective_task_share", effective_task_share);
}

void SelfPacedTeacher::Visit::pack(Packer& packer) {
  packer("state", state);
  packer("point", point);
  packer("log_prob", log_prob);
}

void SelfPacedTeacher::Episode::pack(Packer& packer) {
  packer("task", task);
  packer("visit", visit);
  packer("earned", earned);
  packer("discount", discount);
}

void SelfPacedTeacher::Tally::pack(Packer& packer) {
  packer("sum", total);
  packer("count", count);
}

void SelfPacedTeacher::Unreported::pack(Packer& packer) {
  packer("clipped_task_share", clipped);
  packer("alpha", alpha);
  packer("teacher_kl", teacher_kl);
  packer("effective_task_share", effective);
  packer("rejected_step_share", rejected);
}

void SelfPacedTeacher::State::pack(Packer& packer) {
  packer("steps", steps);
  packer("draws", draws);
  packer("spare_draws", spare_draws);
  packer("updates", updates);
  packer("is_due", is_due);
  packer("returns", returns);
  packer("metrics", unreported);
  packer("episodes", episodes);
  packer("buffer", buffer);
  packer("history", history);
}

Tensors SelfPacedTeacher::save() const {
  Tensors all{{"weights", distribution_.weights()}};
  all.add_all(Packer::pack(state_), "state.");
  return all;
}

void SelfPacedTeacher::restore(const Tensors& saved) {
  auto state = Packer::unpack<State>(saved.under("state."));
  set_weights(saved["weights"]);
  state_ = std::move(state);
}

}  // namespace pullback
