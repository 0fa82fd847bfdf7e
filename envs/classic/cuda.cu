// The built-in environments' own `reset` and `step`, with one thread for each.
#include <cstring>

#include <pullback/engine/cuda/externals.h>
#include <pullback/envs/batch/packed_row.h>
#include <pullback/envs/classic/list.h>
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
    auto episode = load_from<Episode>(before + index * at.width());
    auto environment = load_from<Environment>(before + index * at.width() + PackedRow::kState);

    float* row = after + index * at.width();
    const In action(actions + index * batch.action_size, batch.action_size);
    const Out next(row + at.next_observation(), at.observation_size),
        observation(row + at.observation(), at.observation_size);
    episode.advance(environment, action, batch.max_steps, next, observation, [&](const Step& step) {
      const bool ended = step.terminated || step.truncated;
      row[at.reward()] = is_valid(action, batch.choices) ? static_cast<float>(step.reward) : NAN;
      row[at.terminated()] = step.terminated ? 1 : 0;
      row[at.truncated()] = step.truncated ? 1 : 0;
      row[at.finished()] = ended ? 1 : 0;
      row[at.finished() + 1] = ended ? static_cast<float>(episode.episode_return) : 0;
      row[at.finished() + 2] = ended ? static_cast<float>(episode.length) : 0;
    });
    store_to(row, episode);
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
#define PULLBACK_ROW(Environment, summary) \
  if (name == Environment::kName) return launch_step<Environment>;
  PULLBACK_CLASSIC_ENVIRONMENTS(PULLBACK_ROW)
#undef PULLBACK_ROW
  return nullptr;
}

}  // namespace pullback::cuda
