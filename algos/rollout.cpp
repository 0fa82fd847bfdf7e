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
      cursor_(fields_["cursor"]),
      next_values_(zeros({rows()}, DType::float32, actions.device()), "next_values") {
  if (!actions.device().is_host()) every_row_ = arange(rows(), DType::int32, actions.device());
}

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

Tensor Rollout::loose_ends() const {
  if (every_row_.defined()) return every_row_;
  const Tensor flags = fields_["truncated"];
  const std::span<const bool> truncated = flags.data<bool>();
  std::vector<int32_t> ends;
  for (int32_t row = 0; row < rows(); ++row) {
    if (truncated[row] || row >= rows() - environments_) ends.push_back(row);
  }
  int64_t padded = 2 * environments_ + 24;
  while (padded < std::ssize(ends)) padded *= 2;
  ends.resize(std::min(padded, rows()), ends.back());
  return tensor(ends);
}

Tensor Rollout::next_values(const Tensor& values, const Tensor& loose_ends,
                            const std::function<Tensor(const Tensor&)>& value) const {
  // The first step's values only fill the place of the last step's, which are all loose ends.
  next_values_.assign(
      concatenate({slice(values, 0, environments_, rows()), slice(values, 0, 0, environments_)}, 0));
  next_values_.write_rows(loose_ends, value(take(by_rows("next_observations"), loose_ends, 0)));
  return reshape(next_values_, {steps_, environments_});
}

Shuffler::Shuffler(int64_t rows, uint64_t seed, Device device)
    : generator_(seed, "shuffle", device),
      order_(zeros({rows}, DType::int32, device), "order"),
      position_(zeros({}, DType::int32, device), "position") {}

void Shuffler::begin_epoch() {
  order_.assign(generator_.permutation(order_.shape()[0]));
  position_.assign(zeros_like(position_));
}

Tensor Shuffler::next_rows(int64_t count) {
  Tensor rows = order_.read_rows(position_ + arange(count, DType::int32, order_.device()));
  position_.assign(position_ + count);
  return rows;
}

Tensor Rollout::rewards() const { return fields_["rewards"]; }

Endings Rollout::endings() const { return {fields_["terminated"], fields_["truncated"]}; }

}  // namespace pullback
