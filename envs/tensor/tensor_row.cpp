#include <pullback/envs/tensor/tensor_batch.h>

namespace pullback::detail {

struct TensorRow::Running {
  explicit Running(const TensorEnv& environment) : simulator(environment, 1, Device::cpu()) {}

  using Stepped = std::tuple<Tensor, Tensor, Tensor, Tensor>;
  Stepped step_and_observe(const Tensor& from, const Tensor& action) const {
    const auto [next, reward, terminated] = simulator.step(from, action, generator);
    return {next, reward, terminated, simulator.observe(next)};
  }

  TensorSimulator simulator;
  Generator generator{0};
  Tensor state;
  Compiled<Stepped(Tensor, Tensor)> step{std::bind_front(&Running::step_and_observe, this)};
};

TensorRow::TensorRow(std::shared_ptr<const TensorEnv> environment, bool draws)
    : environment_(std::move(environment)), draws_(draws) {}

void TensorRow::reset(Rng& rng, Out observation) {
  const NoGrad constants;
  if (!running_) running_ = std::make_shared<Running>(*environment_);
  running_->generator.reseed(rng.integer(INT64_MAX));
  Simulation now = running_->simulator.blank();
  const Tensor all = !now.has_task;
  if (!task_.empty()) std::tie(now.tasks, now.has_task) = std::pair(tensor(task_, now.tasks.shape()), all);
  now = running_->simulator.restart(now, all, running_->generator);
  running_->state = now.states;
  now.observations.copy_to(observation.begin(), DType::float32);
}

Step TensorRow::step(In action, Rng& /*rng*/, Out observation) {
  const NoGrad constants;
  const auto [state, reward, terminated, seen] =
      running_->step(running_->state, Tensor(action.begin(), {1, action.size()}, DType::float32));
  running_->state = state;
  seen.copy_to(observation.begin(), DType::float32);
  return {reward.item(), terminated.item() != 0};
}

void TensorRow::draw(Frame& frame) {
  const std::span<const float> state = running_->state.data<float>();
  environment_->draw(frame, {state.data(), std::ssize(state)});
}

std::shared_ptr<Batch> TensorRow::whole_batch(int64_t count, uint64_t seed, Device device) const {
  return std::make_shared<TensorBatch>(TensorRow(environment_, draws_), count, seed, device);
}

}  // namespace pullback::detail
