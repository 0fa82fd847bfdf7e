#include <pullback/algos/ppo/next_values.h>
#include <pullback/engine/ops.h>

namespace pullback::detail {

NextValues::NextValues(int64_t steps, int64_t environments, Device device)
    : steps_(steps),
      environments_(environments),
      next_values_(zeros({rows()}, DType::float32, device), "next_values") {
  if (!device.is_host()) every_row_ = arange(rows(), DType::int32, device);
}

Tensor NextValues::loose_ends(const Rollout& rollout) const {
  if (every_row_.defined()) return every_row_;
  const Tensor flags = rollout.state()["truncated"];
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

Tensor NextValues::operator()(const Rollout& rollout, const Tensor& values, const Tensor& loose_ends,
                              const std::function<Tensor(const Tensor&)>& value) const {
  // The first step's values only fill the place of the last step's, which are all loose ends.
  next_values_.assign(
      concatenate({slice(values, 0, environments_, rows()), slice(values, 0, 0, environments_)}, 0));
  next_values_.write_rows(loose_ends, value(take(rollout.next_observations(), loose_ends, 0)));
  return reshape(next_values_, {steps_, environments_});
}

}  // namespace pullback::detail
