#include <pullback/algos/advantages.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>

namespace pullback {
namespace {

/// `factor` where the episode goes on, and 0 where it ends.
Tensor continuation(const Tensor& rewards, const Endings& endings, double factor) {
  require_same_shape("episode endings", rewards, endings.terminated);
  require_same_shape("episode endings", rewards, endings.truncated);
  return where(endings.terminated | endings.truncated, 0,
               full({}, factor, rewards.dtype(), rewards.device()));
}

}  // namespace

Advantages generalized_advantages(const Tensor& rewards, const Tensor& values, const Tensor& next_values,
                                  const Endings& endings, double gamma, double lambda) {
  require_same_shape("generalized_advantages", rewards, values);
  require_same_shape("generalized_advantages", rewards, next_values);
  const NoGrad constants;
  const Tensor decay = continuation(rewards, endings, gamma * lambda);
  const Tensor td_errors = rewards + where(endings.terminated, 0, gamma * next_values) - values;
  const Tensor advantages = scan(td_errors, decay, Direction::reverse);
  return {advantages, advantages + values};
}

Tensor standardize(const Tensor& x) {
  const Tensor deviation = sqrt(variance(x));
  return (x - mean(x)) / where(deviation == 0, 1, deviation);
}

Tensor clip_rewards(const Tensor& rewards, double limit) {
  return limit > 0 ? clip(rewards, -limit, limit) : rewards;
}

RewardScaler::RewardScaler(int64_t environments, double gamma, Device device)
    : gamma_(gamma),
      returns_({}, device),
      carry_(zeros({1, environments}, DType::float32, device), "carry") {}

Tensor RewardScaler::scale(const Tensor& rewards, const Endings& endings) {
  const int64_t steps = rewards.shape()[0];
  const Tensor decay = continuation(rewards, endings, gamma_);
  // The carry stands in front as one more row, already discounted.
  const Tensor lead = full_like(carry_, 1);
  const Tensor lagged = concatenate({lead, lead, slice(decay, 0, 0, steps - 1)}, 0);
  const Tensor returns =
      slice(scan(concatenate({carry_, rewards}, 0), lagged, Direction::forward), 0, 1, steps + 1);
  carry_.assign(slice(returns * decay, 0, steps - 1, steps));
  returns_.update(reshape(returns, {-1}));
  return rewards * factor();
}

Tensor RewardScaler::factor() const {
  // Returns that hardly vary would be blown up. Clipping them instead would make good and bad alike.
  const auto [typical, scale] = returns_.current();
  return minimum(scale, Standardization::kLimit / abs(typical));
}

}  // namespace pullback
