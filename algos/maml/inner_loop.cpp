#include <pullback/algos/maml/inner_loop.h>
#include <pullback/autodiff/derivatives.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/nn/steps.h>

namespace pullback {
namespace {

std::string the_task(const Task& task) {
  std::vector<std::string> elements;
  for (const float element : task) elements.push_back(text(element));
  return "the task [" + join(elements) + ']';
}

[[noreturn]] void report_divergence(const Task& task, const std::string& when, const Error& error) {
  fail<NonFiniteError>("MAML's inner loop diverged on ", the_task(task), ' ', when,
                       " (a lower inner_lr, or inner_max_norm, shortens the inner steps): ", error.what());
}

}  // namespace

InnerLoop::Experience InnerLoop::adapt(const MetaPolicy& start, const Task& task, int64_t steps,
                                       uint64_t seed, bool plays_last) {
  Option{"the number of inner steps", &steps, {}, {0, kLongestChain}}.validate();
  Experience experience{start};
  for (int64_t step = 1; step <= steps; ++step) {
    play(experience, task, seed);
    try {
      take_inner_step(experience, step);
    } catch (const NonFiniteError& error) {
      report_divergence(task, text("at step ", step, " of ", steps), error);
    }
  }
  if (plays_last) play(experience, task, seed);
  return experience;
}

void InnerLoop::play(Experience& experience, const Task& task, uint64_t seed) {
  const size_t step = experience.batches.size();
  try {
    const Played played = sampler_->play(experience.policy, task, stream_key(seed, "inner step", step));
    experience.batches.push_back(played.batch);
    if (step == 0) experience.moments = played.moments;
    experience.returns.push_back(played.mean_return.item());
    experience.discounted_return = played.discounted_return.item();
    experience.steps.push_back(played.steps.item());
  } catch (const NonFiniteError& error) {
    fail<NonFiniteError>("playing ", the_task(task), " after ", step, " inner steps: ", error.what());
  }
}

void InnerLoop::take_inner_step(Experience& experience, int64_t step) {
  // Saturated networks can keep every number finite long after it has lost all meaning.
  constexpr double kRunaway = 1e3;
  const bool was_trained = step <= std::max<int64_t>(options_.inner_steps, 1);
  const auto lr = static_cast<float>(options_.inner_lr * (was_trained ? 1 : options_.later_lr_scale));
  const auto [stepped, movement] =
      inner_step_(experience.policy.weights, experience.batches.back(), tensor(lr, options_.device));
  if (!(movement.item() < kRunaway))
    fail<NonFiniteError>("it moved the weights by ", movement.item(), " times their norm.");
  experience.policy.weights = stepped.weights;
  experience.gradient_norms += stepped.gradient_norm.item();
}

InnerLoop::MeasuredStep InnerLoop::measured_step(const Tensors& weights, const Trajectories& batch,
                                                 const Tensor& lr) const {
  const MamlObjective::InnerStep stepped = objective_.inner_step(weights, batch, lr);
  check_finite(stepped.gradient_norm, "the inner gradient");
  return {stepped,
          sqrt(sum(square(flatten(stepped.weights) - flatten(weights))) / (1 + squared_norm(weights)))};
}

Tensors InnerLoop::meta_gradient(const Tensors& weights, const Task& task, const Batches& batches) {
  try {
    return meta_gradient_(weights, batches);
  } catch (const NonFiniteError& error) {
    report_divergence(task, text("on the way back through its ", batches.size() - 1, " steps"), error);
  }
}

Tensors InnerLoop::differentiate(const Tensors& weights, const Batches& batches) const {
  const Tensors terms = objective_.meta_loss(weights, batches);
  Tensors results = terms.only({"loss", "entropy"});
  results.add("gradient", flatten(grad(terms["loss"], weights)));
  check_finite(results["gradient"], "MAML's meta-gradient");
  // It costs a pass through the network, and is 0 until the weights have moved.
  if (options_.outer == OuterStep::promp && options_.epochs > 1) results.add("kl", terms["kl"]);
  return results;
}

// The divergence is taken after the inner steps, so this is a third derivative of their loss.
Tensor InnerLoop::curve(const Tensors& weights, const Batches& batches, const Tensor& direction) const {
  return flatten(hvp(objective_.meta_loss(weights, batches)["kl"], weights, unflatten(direction, weights)));
}

}  // namespace pullback
