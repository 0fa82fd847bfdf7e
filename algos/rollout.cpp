#include <bit>

#include <pullback/algos/rollout.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/counts.h>

namespace pullback {

namespace {

/// For each step but the last, how often each environment has been cut short so far; and the most for any.
std::pair<Tensor, Tensor> count_cuts(const ExperienceBuffer& buffer) {
  const Tensor is_cut = reshape(buffer.is_cut_short(), {-1, buffer.environments()});
  const Tensor cuts = scan(cast(is_cut, DType::float32), 1, Direction::forward);
  return {cuts, max(cuts[-1])};
}

/// The rows of each environment's first cuts. Where it has fewer, its last step fills their places.
Tensor list_cuts(const Tensor& cuts, int64_t each) {
  const int64_t environments = cuts.shape()[1];
  const Tensor earlier_cuts = reshape(arange(each, DType::float32, cuts.device()), {-1, 1, 1});
  const Tensor steps = cast(sum(cast(expand_dims(cuts, 0) <= earlier_cuts, DType::float32), 1), DType::int64);
  return reshape(steps * environments + arange(environments, DType::int64, cuts.device()), {-1});
}

}  // namespace

Rollout::Rollout(int64_t steps, const BatchSpec& spec, const Tensor& actions, const Tensor& outputs,
                 const Tensors& more)
    : buffer_(steps * spec.count, ExperienceBuffer::WhenFull::stops, spec, fields(actions, outputs, more),
              actions.device()),
      next_values_(Variable::zeros({rows()}, DType::float32, actions.device(), "next_values")),
      count_cuts_(std::bind_front(count_cuts, buffer_), {.name = "rollout.count_cuts"}),
      list_cuts_(list_cuts, {.name = "rollout.list_cuts"}) {}

Tensors Rollout::fields(const Tensor& actions, const Tensor& outputs, Tensors more) {
  more.add_all({{"actions", actions}, {"outputs", outputs}});
  return more;
}

int64_t Rollout::steps_left() const {
  return rows() / buffer_.environments() - as_count(buffer_.position().item());
}

Tensor Rollout::by_steps(const Tensor& rows) const { return reshape(rows, {-1, buffer_.environments()}); }

Tensor Rollout::bootstrap_rows() const {
  if (const Device device = next_values_.device(); !device.is_host()) {
    const int64_t steps = rows() / buffer_.environments();
    if (steps == 1) return arange(rows(), DType::int64, device);
    const auto [cuts, most] = count_cuts_();
    const auto each =
        static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max(most.item(), 1.0)) + 1));
    return 4 * each > steps ? arange(rows(), DType::int64, device) : list_cuts_(cuts, each);
  }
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
