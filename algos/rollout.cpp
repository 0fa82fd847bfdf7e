#include <pullback/algos/rollout.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/counts.h>

namespace pullback {
namespace {

Tensors blank_fields(int64_t steps, const BatchSpec& spec, const Tensor& actions, const Tensor& outputs) {
  const Device device = actions.device();
  const Tensor observations = zeros({steps, spec.count, spec.observation.size()}, DType::float32, device);
  const Tensor numbers = zeros({steps, spec.count}, DType::float32, device);
  const Tensor flags = zeros({steps, spec.count}, DType::boolean, device);
  const auto for_each_step = [&](const Tensor& x) {
    return zeros(x.shape().replacing(0, 0, {steps}), x.dtype(), device);
  };
  return {{"observations", observations},
          {"actions", for_each_step(actions)},
          {"outputs", for_each_step(outputs)},
          {"rewards", numbers},
          {"terminated", flags},
          {"truncated", flags},
          {"next_observations", observations},
          {"cursor", zeros({}, DType::int64, device)}};
}

}  // namespace

Rollout::Rollout(int64_t steps, const BatchSpec& spec, const Tensor& actions, const Tensor& outputs)
    : steps_(steps),
      environments_(spec.count),
      fields_(variables(blank_fields(steps, spec, actions, outputs))),
      cursor_(fields_["cursor"]) {}

int64_t Rollout::steps_left() const { return steps_ - as_count(cursor_.item()); }

void Rollout::clear() { cursor_.assign(zeros_like(cursor_)); }

void Rollout::record_actions(const Tensor& observations, const Tensor& actions, const Tensor& outputs) {
  fields_["observations"].write_rows(cursor_, observations);
  fields_["actions"].write_rows(cursor_, actions);
  fields_["outputs"].write_rows(cursor_, outputs);
}

void Rollout::record_outcome(const Outcome& outcome) {
  fields_["rewards"].write_rows(cursor_, outcome.rewards);
  fields_["terminated"].write_rows(cursor_, outcome.terminated);
  fields_["truncated"].write_rows(cursor_, outcome.truncated);
  fields_["next_observations"].write_rows(cursor_, outcome.next_observations);
  cursor_.assign(cursor_ + 1);
}

Tensor Rollout::by_rows(std::string_view field) const {
  const Tensor stored = fields_[field];
  return reshape(stored, stored.shape().replacing(0, 2, {rows()}));
}

Tensor Rollout::rewards() const { return fields_["rewards"]; }

Endings Rollout::endings() const { return {fields_["terminated"], fields_["truncated"]}; }

}  // namespace pullback
