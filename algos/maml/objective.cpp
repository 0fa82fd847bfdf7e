#include <pullback/algos/maml/objective.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/support/require.h>
#include <pullback/nn/losses.h>
#include <pullback/nn/steps.h>

namespace pullback {
namespace {

/// The mean over the real steps, of one value for each row.
Tensor mean_over_steps(const Tensor& values, const Trajectories& batch) {
  return sum(batch.step_weights * reshape(values, batch.step_weights.shape())) / sum(batch.step_weights);
}

/// What stands beside each step's advantage. Its gradient is that of the step's log-probability.
Tensor credit(Estimator estimator, const Tensor& log_ratio) {
  if (estimator == Estimator::lvc) return exp(log_ratio);
  if (estimator != Estimator::dice) return log_ratio;
  // DiCE weights each reward by the whole path to it. Summing by parts turns rewards into advantages.
  const Tensor path = scan(log_ratio, 1, Direction::forward);
  return exp(path) - exp(path - log_ratio);
}

}  // namespace

Tensor MamlObjective::log_ratio(const Distribution& distribution, const Trajectories& batch) {
  require_same_shape("Trajectories", batch.log_probs, batch.advantages);
  require_same_shape("Trajectories", batch.log_probs, batch.step_weights);
  const Tensor log_probs = reshape(distribution.log_prob(batch.actions), batch.log_probs.shape());
  return where(batch.step_weights > 0, log_probs - batch.log_probs, 0);
}

Tensor MamlObjective::divergence(const Distribution& distribution, const Trajectories& batch) const {
  return mean_over_steps(kl_divergence(*policy_(batch.player, batch.observations), distribution), batch);
}

Tensor MamlObjective::inner_loss(const Tensors& weights, const Trajectories& batch) const {
  const Tensor moved = log_ratio(*policy_(weights, batch.observations), batch);
  Tensor advantages = batch.advantages;
  if (options_.inner_loss == InnerLoss::ppo) {
    // PPO's surrogate is flat where its clip binds. Said in this way, it combines with every estimator.
    const Tensor ratio = exp(moved);
    advantages =
        where(clipped_surrogate(ratio, advantages, options_.clip) < ratio * advantages, 0, advantages);
  }
  return -sum(batch.step_weights * advantages * credit(options_.estimator, moved));
}

MamlObjective::InnerStep MamlObjective::inner_step(const Tensors& weights, const Trajectories& batch,
                                                   const Operand& lr) const {
  InnerStep step{weights, {}};
  for (int64_t epoch = 0; epoch < options_.inner_epochs; ++epoch) {
    const Tensors gradients = grad(inner_loss(step.weights, batch), step.weights,
                                   {.create_graph = options_.estimator != Estimator::first_order});
    if (epoch == 0) step.gradient_norm = sqrt(stop_gradient(squared_norm(gradients)));
    step.weights =
        descend(step.weights,
                options_.inner_max_norm > 0 ? clip_norm(gradients, options_.inner_max_norm) : gradients, lr);
  }
  return step;
}

Tensors MamlObjective::meta_loss(const Tensors& weights, const std::vector<Trajectories>& batches) const {
  if (batches.empty()) fail("meta_loss: there must be a batch for each inner step, and one more");
  const Trajectories& last = batches.back();
  Tensors adapted = weights;
  std::vector<Tensor> drifts, scores;
  for (const Trajectories& batch : std::span(batches).first(batches.size() - 1)) {
    const auto before = policy_(adapted, batch.observations);
    drifts.push_back(divergence(*before, batch));
    scores.push_back(sum(log_ratio(*before, batch)));
    adapted = inner_step(adapted, batch, options_.inner_lr).weights;
  }

  const bool is_promp = options_.outer == OuterStep::promp;
  const auto after = policy_(adapted, last.observations);
  const Tensor ratio = exp(log_ratio(*after, last));
  const Tensor gains =
      is_promp ? clipped_surrogate(ratio, last.advantages, options_.clip) : ratio * last.advantages;
  Tensors terms{{"policy_loss", -sum(last.step_weights * gains)},
                {"entropy", mean_over_steps(after->entropy(), last)},
                {"kl", divergence(*after, last)}};

  Tensor loss = terms["policy_loss"];
  if (options_.entropy_weight > 0) loss = loss - options_.entropy_weight * terms["entropy"];
  if (!drifts.empty()) {
    terms.add("drift", mean(stack(drifts, 0)));
    if (is_promp && options_.kl_weight > 0) loss = loss + options_.kl_weight * terms["drift"];
    // E-MAML: the episodes before adaptation were sampled from the weights too, and share in what followed.
    if (options_.estimator == Estimator::emaml)
      loss = loss - options_.score_weight * last.excess_return * sum(stack(scores, 0));
  }
  terms.add("loss", loss);
  return terms;
}

}  // namespace pullback
