#include <algorithm>

#include <pullback/algos/ddpg.h>

namespace pullback {

std::vector<Option> DdpgOptions::declare() {
  std::vector<Option> own{
      {"actor_max_norm", &actor_max_norm, "largest norm of the actor's gradient; 0 is off"},
      {"critic_max_norm", &critic_max_norm, "largest norm of the critics' gradient; 0 is off"},
      {"actor_weight_decay", &actor_weight_decay, "shrinks the actor's weights, as in AdamW"},
      {"critic_weight_decay", &critic_weight_decay, "shrinks the critics' weights, as in AdamW"},
      {"actor_l2", &actor_l2, "adds this multiple of the actor's weights to its gradient"},
      {"critic_l2", &critic_l2, "adds this multiple of the critics' weights to their gradient"},
      {"target_noise", &target_noise, "deviation of the noise on the target's next actions"},
      {"target_noise_clip", &target_noise_clip, "that noise is clipped to plus or minus this"},
  };
  std::ranges::move(noise.declare(), std::back_inserter(own));
  return with_off_policy_options(*this, own);
}

Ddpg::Ddpg(const BatchSpec& spec, const DdpgOptions& options)
    : OffPolicy([&] {
        Design design = design_of("ddpg", spec, options);
        design.actor_adam = {.lr = options.actor_lr,
                             .weight_decay = options.actor_weight_decay,
                             .l2 = options.actor_l2,
                             .max_norm = options.actor_max_norm};
        design.critic_adam = {.lr = options.critic_lr,
                              .weight_decay = options.critic_weight_decay,
                              .l2 = options.critic_l2,
                              .max_norm = options.critic_max_norm};
        return design;
      }()),
      target_noise_(options.target_noise),
      target_noise_clip_(options.target_noise_clip),
      noise_({spec.count, spec.action.size()}, options.noise, options.seed, options.device) {}

Tensor Ddpg::explore(const Tensor& features, const Tensor& is_warm) {
  Tensor noisy = clip(choose(weights(), features) + noise_.next(), -1, 1);
  noise_.decay(is_warm);
  return noisy;
}

Tensor Ddpg::target_values(const Tensors& targets, const Transitions& batch, const Operand& smoothing) const {
  const NoGrad constants;
  const Tensor next = vision_(targets, batch.next_observations);
  return bootstrapped(batch, lowest_q_value(targets, next, clip(choose(targets, next) + smoothing, -1, 1)));
}

Tensor Ddpg::draw_target_values(const Transitions& batch) {
  if (target_noise_ == 0) return target_values(targets(), batch);
  const Tensor noise = target_noise_ * smoothing_.normal(batch.actions.shape());
  return target_values(targets(), batch, clip(noise, -target_noise_clip_, target_noise_clip_));
}

Tensor Ddpg::actor_loss(const Tensors& weights, const Tensor& features) const {
  return -mean(q_value(0, weights, features, choose(weights, features)));
}

Tensor Ddpg::values(const Tensor& observations) const {
  const NoGrad no_grad;
  const Tensor features = features_of(observations);
  return q_value(0, weights(), features, choose(weights(), features));
}

// The policy is deterministic: its noise belongs to training.
Tensor Ddpg::sample_step(const Tensor& observations, std::span<float>, Generator&) const {
  const NoGrad no_grad;
  return ActionScale(design_.spec.action)(choose(weights(), features_of(observations)));
}

Variables Ddpg::state() const {
  Variables all = OffPolicy::state();
  all.add_all(noise_.state(), "noise.");
  return all;
}

Policy Ddpg::policy() const {
  return Policy::snapshot(vision_.then(actor_), weights(), encoder_, design_.spec, /*squashes=*/true);
}

}  // namespace pullback
