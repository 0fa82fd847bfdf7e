#include <algorithm>
#include <cfloat>

#include <pullback/algos/host_loop.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>

namespace pullback {
namespace {

void require_rows(const char* what, size_t given, int64_t rows, int64_t width) {
  if (given == static_cast<size_t>(rows * width)) return;
  fail<InputError>(what, " must have ", rows * width, " elements (", width, " for each of ", rows,
                   " environments), but there are ", given);
}

void require_finite(const char* what, std::span<const float> values, int64_t width) {
  const auto wrong = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (wrong == values.end()) return;
  const int64_t index = wrong - values.begin();
  fail<NonFiniteError>("element ", index % width, " of environment ", index / width, "'s ", what, " is ",
                       *wrong);
}

void refill(Tensor& rows, std::span<const float> values) {
  std::ranges::copy(values, static_cast<float*>(recycle(rows)));
}

}  // namespace

HostLoop::HostLoop(Agent& agent, const BatchSpec& spec, Device device)
    : agent_(agent),
      device_(device),
      count_(spec.count),
      action_size_(spec.action.size()),
      observation_(spec.observation),
      observations_(zeros({count_, spec.observation.size()})),
      outcome_{zeros({count_}), zeros({count_}, DType::boolean), zeros({count_}, DType::boolean),
               zeros_like(observations_)} {}

void HostLoop::act(std::span<const float> observations, std::span<float> actions) {
  if (phase_ == Phase::acted) fail<OrderError>("the last actions have no outcome yet; observe comes next");
  if (is_update_owed_) fail<OrderError>("the agent is ready to learn; update comes next");
  const int64_t width = observations_.shape()[1];
  require_rows("the observations", observations.size(), count_, width);
  require_rows("the actions", actions.size(), count_, action_size_);
  require_finite("observation", observations, width);
  for (int64_t i = 0; i < count_; ++i) {
    if (!observation_.allows(&observations[i * width]))
      fail<InputError>("the action mask of environment ", i, " allows nothing");
  }

  refill(observations_, observations);
  phase_ = Phase::between_steps;
  const Tensor chosen = agent_.act(observations_.to(device_)).to(Device::cpu());
  require_rows("the agent's actions", chosen.count(), count_, action_size_);
  // Finite observations can still be large enough to overflow a network.
  require_finite("action", chosen.data<float>(), action_size_);
  std::ranges::copy(chosen.data<float>(), actions.begin());
  phase_ = Phase::acted;
}

void HostLoop::observe(std::span<const Step> steps, std::span<const float> next_observations) {
  if (!is_mid_step()) fail<OrderError>("there are no actions for this outcome; act comes first");
  const int64_t width = observations_.shape()[1];
  require_rows("the steps", steps.size(), count_, 1);
  require_rows("the next observations", next_observations.size(), count_, width);
  phase_ = Phase::outcome_refused;  // Unless this gets to the end
  require_finite("next observation", next_observations, width);

  auto* const rewards = static_cast<float*>(recycle(outcome_.rewards));
  auto* const terminated = static_cast<bool*>(recycle(outcome_.terminated));
  auto* const truncated = static_cast<bool*>(recycle(outcome_.truncated));
  for (int64_t i = 0; i < count_; ++i) {
    const Step& step = steps[i];
    if (!(std::abs(step.reward) <= FLT_MAX))
      fail<NonFiniteError>("environment ", i, "'s reward is ", step.reward, ", which is not a finite float");
    rewards[i] = static_cast<float>(step.reward);
    terminated[i] = step.terminated;
    truncated[i] = step.truncated && !step.terminated;
  }
  refill(outcome_.next_observations, next_observations);
  agent_.observe({outcome_.rewards.to(device_), outcome_.terminated.to(device_),
                  outcome_.truncated.to(device_), outcome_.next_observations.to(device_)});
  is_update_owed_ = ready();
  phase_ = Phase::between_steps;
}

void HostLoop::update() {
  if (!ready()) fail<OrderError>("the agent has not seen enough for an update; wait until it is ready");
  agent_.update();
  is_update_owed_ = false;
}

void HostLoop::restart() {
  abandon_step();
  is_update_owed_ = ready();
}

}  // namespace pullback
