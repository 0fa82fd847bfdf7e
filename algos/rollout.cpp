#include <pullback/algos/rollout.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/counts.h>

namespace pullback {

Rollout::Rollout(int64_t steps, const BatchSpec& spec, const Tensor& actions, const Tensor& outputs)
    : buffer_(steps * spec.count, ExperienceBuffer::WhenFull::stops, spec,
              {{"actions", actions}, {"outputs", outputs}}, actions.device()),
      next_values_(Variable::zeros({rows()}, DType::float32, actions.device(), "next_values")) {
  if (!actions.device().is_host()) every_row_ = arange(rows(), DType::int64, actions.device());
}

int64_t Rollout::steps_left() const {
  return rows() / buffer_.environments() - as_count(buffer_.position().item());
}

Tensor Rollout::by_steps(const Tensor& rows) const { return reshape(rows, {-1, buffer_.environments()}); }

Tensor Rollout::bootstrap_rows() const {
  if (every_row_.defined()) return every_row_;
  std::vector<int64_t> cut = buffer_.rows_cut_short();
  int64_t padded = 2 * buffer_.environments() + 24;
  while (padded < std::ssize(cut)) padded *= 2;
  cut.resize(std::min(padded, rows()), rows() - 1);
  return tensor(cut);
}

Tensor Rollout::next_values(const Tensor& values, const Tensor& bootstrap_rows,
                            const std::function<Tensor(const Tensor&)>& value) const {
  // The first step's values only fill the place of the last step's.
  const int64_t step = buffer_.environments();
  next_values_.assign(concatenate({slice(values, 0, step, rows()), slice(values, 0, 0, step)}, 0));
  next_values_.write_rows(bootstrap_rows, value(next_observations(bootstrap_rows)));
  return by_steps(next_values_);
}

}  // namespace pullback
