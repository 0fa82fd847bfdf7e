// The built-in environments' own `reset` and `step`, with one thread for each.
#include <cstring>

#include <pullback/engine/cuda/externals.h>
#include <pullback/envs/batch/packed_row.h>
#include <pullback/envs/classic/acrobot.h>
#include <pullback/envs/classic/bandit.h>
#include <pullback/envs/classic/cart_pole.h>
#include <pullback/envs/classic/mountain_car.h>
#include <pullback/envs/classic/navigation.h>
#include <pullback/envs/classic/pendulum.h>
#include <pullback/envs/classic/point_mass.h>
#include <pullback/kernels/cuda/job.cuh>

namespace pullback::cuda {
namespace {

// A memcpy to or from global memory would move one byte at a time.
template <class T>
__device__ T load_from(const float* packed) {
  float words[(sizeof(T) + 3) / 4];
  for (float& word : words) word = *packed++;
  T value;
  memcpy(static_cast<void*>(&value), words, sizeof value);
  return value;
}

template <class T>
__device__ void store_to(float* packed, const T& value) {
  float words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (const float word : words) *packed++ = word;
}

__device__ bool is_valid(In action, int64_t choices) {
  for (const float value : action) {
    if (!std::isfinite(value)) return false;
  }
  return choices == 0 ||
         (action[0] == std::floor(action[0]) && action[0] >= 0 && action[0] < static_cast<float>(choices));
}

template <class Environment>
struct StepJob {
  static constexpr int kResident = 1;  // With more, nvcc would spill registers.
  using Shared = NothingShared;

  const float *before, *actions;
  float* after;
  PackedStep batch;

  /// Each of a warp's loads and stores is 32 transactions, so a small batch is spread over more blocks.
  PULLBACK_SHARED int rows_in_block() const { return batch.count <= 16'384 ? kWarp : kThreads; }
  int64_t blocks() const { return ceil_div(batch.count, rows_in_block()); }

  __device__ void operator()(unsigned block, Shared&) const {
    const int64_t index = int64_t{block} * rows_in_block() + thread_in_block();
    if (thread_in_block() < rows_in_block() && index < batch.count) step_row(index);
  }

  __device__ void step_row(int64_t index) const {
    const PackedRow& at = batch.row;
    auto lane = load_from<Lane>(before + index * at.width());
    auto environment = load_from<Environment>(before + index * at.width() + PackedRow::kState);

    float* row = after + index * at.width();
    const In action(actions + index * batch.action_size, batch.action_size);
    const Out next(row + at.next_observation(), at.observation_size),
        observation(row + at.observation(), at.observation_size);
    const Step step = lane.count(environment.step(action, lane.rng, next), batch.max_steps);
    const bool ended = step.terminated || step.truncated;
    row[at.reward()] = is_valid(action, batch.choices) ? static_cast<float>(step.reward) : NAN;
    row[at.terminated()] = step.terminated ? 1 : 0;
    row[at.truncated()] = step.truncated ? 1 : 0;
    row[at.finished()] = ended ? 1 : 0;
    row[at.finished() + 1] = ended ? static_cast<float>(lane.episode_return) : 0;
    row[at.finished() + 2] = ended ? static_cast<float>(lane.length) : 0;
    if (ended) {
      lane = {lane.rng};
      environment.reset(lane.rng, observation);
    } else {
      for (int64_t i = 0; i < next.size(); ++i) observation[i] = next[i];
    }
    store_to(row, lane);
    store_to(row + PackedRow::kState, environment);
  }
};

template <class Environment>
void launch_step(void* const* arguments, const std::vector<int64_t>& parameters, void* stream) {
  const auto rows = [&](int argument) { return static_cast<float*>(arguments[argument]); };
  queue_job(StepJob<Environment>{rows(0), rows(1), rows(2), PackedStep::from(parameters)},
            static_cast<cudaStream_t>(stream));
}

}  // namespace

kernels::External::Launcher environment_launcher(std::string_view name) {
  if (name == Acrobot::kName) return launch_step<Acrobot>;
  if (name == Bandit::kName) return launch_step<Bandit>;
  if (name == CartPole::kName) return launch_step<CartPole>;
  if (name == MountainCarContinuous::kName) return launch_step<MountainCarContinuous>;
  if (name == Navigation2D::kName) return launch_step<Navigation2D>;
  if (name == Pendulum::kName) return launch_step<Pendulum>;
  if (name == PointMass<2>::kName) return launch_step<PointMass<2>>;
  if (name == PointMass<3>::kName) return launch_step<PointMass<3>>;
  return nullptr;
}

}  // namespace pullback::cuda
