// For a file that nvcc compiles: an environment's own `reset` and `step` on a GPU, with one thread for each.
#pragma once

#include <cstring>

#include <pullback/envs/batch/packed_row.h>
#include <pullback/envs/envs.h>
#include <pullback/kernels/cuda/block_program.cuh>

namespace pullback::cuda {

// A memcpy to or from global memory would move one byte at a time.
template <class T>
struct Unpacked {
  __device__ explicit Unpacked(const float* packed) {
    float words[kWords];
    for (float& word : words) word = *packed++;
    memcpy(static_cast<void*>(&value), words, sizeof value);
  }
  __device__ void store(float* packed) const {
    float words[kWords] = {};
    memcpy(words, &value, sizeof value);
    for (const float word : words) *packed++ = word;
  }

  static constexpr int kWords = (sizeof(T) + 3) / 4;
  union {  // So that no constructor runs
    T value;
  };
};

/// These calls are nvcc's chance to refuse a member that is not PULLBACK_SHARED.
template <class Environment>
struct OnDevice : Unpacked<Environment> {
  __device__ OnDevice(const float* packed, int64_t mask) : Unpacked<Environment>(packed), mask_size(mask) {}
  __device__ void reset(Rng& rng, Out observation) {
    this->value.reset(rng, detail::before_mask(observation, mask_size));
    if constexpr (detail::HasMasks<Environment>)
      this->value.action_masks(detail::mask_of(observation, mask_size));
  }
  __device__ Step step(In action, Rng& rng, Out observation) {
    const Step result = this->value.step(action, rng, detail::before_mask(observation, mask_size));
    if constexpr (detail::HasMasks<Environment>)
      this->value.action_masks(detail::mask_of(observation, mask_size));
    return result;
  }

  int64_t mask_size;
};

__device__ inline bool is_valid(In action, const PackedStep& batch) {
  for (const float value : action) {
    const bool is_choice = value == std::floor(value) && value >= static_cast<float>(batch.least_choice) &&
                           value <= static_cast<float>(batch.most_choice);
    if (batch.least_choice <= batch.most_choice ? !is_choice : !std::isfinite(value)) return false;
  }
  return true;
}

/// A block program's `RowStep`.
template <class Environment>
struct StepRow {
  __device__ void operator()(const int64_t* parameters, int64_t index, const void* rows, const void* actions,
                             void* new_rows) const {
    const PackedStep batch = PackedStep::from(parameters);
    const PackedRow& at = batch.row;
    const float* const before = static_cast<const float*>(rows) + index * at.width();
    float* const row = static_cast<float*>(new_rows) + index * at.width();
    const In action(static_cast<const float*>(actions) + index * batch.action_size, batch.action_size);
    if (!is_valid(action, batch)) {
      for (int64_t i = 0; i < at.width(); ++i) row[i] = i == at.reward() ? NAN : before[i];
      return;
    }
    Unpacked<Episode> packed(before);
    Episode& episode = packed.value;
    OnDevice<Environment> environment(before + PackedRow::kState, batch.mask_size);
    const Out next(row + at.next_observation(), at.observation_size),
        observation(row + at.observation(), at.observation_size);
    for (float& value : next) value = NAN;  // One that is left unwritten fails the batch's check.
    episode.advance(environment, action, batch.max_steps, next, observation, [&](const Step& step) {
      const bool ended = step.terminated || step.truncated;
      row[at.reward()] = static_cast<float>(step.reward);
      row[at.terminated()] = step.terminated ? 1 : 0;
      row[at.truncated()] = step.truncated ? 1 : 0;
      row[at.finished()] = ended ? 1 : 0;
      row[at.finished() + 1] = ended ? static_cast<float>(episode.episode_return) : 0;
      row[at.finished() + 2] = ended ? static_cast<float>(episode.length) : 0;
      for (float& value : observation) value = NAN;
    });
    packed.store(row);
    environment.store(row + PackedRow::kState);
  }
};

template <class RowStep>
struct StepJob {
  static constexpr int kResident = 1;  // With more, nvcc would spill registers.
  using Shared = NothingShared;

  const void *before, *actions;
  void* after;
  int64_t parameters[BlockLaunch::kMostParameters];

  PULLBACK_SHARED int64_t count() const { return PackedStep::from(parameters).count; }
  /// Each of a warp's loads and stores is 32 transactions, so a small batch is spread over more blocks.
  PULLBACK_SHARED int rows_in_block() const { return count() <= 16'384 ? kWarp : kThreads; }
  int64_t blocks() const { return ceil_div(count(), rows_in_block()); }

  __device__ void operator()(unsigned block, Shared&) const {
    const int64_t index = int64_t{block} * rows_in_block() + thread_in_block();
    if (thread_in_block() < rows_in_block() && index < count())
      RowStep{}(parameters, index, before, actions, after);
  }
};

template <class RowStep>
void launch_step(void* const* arguments, const std::vector<int64_t>& parameters, void* stream) {
  StepJob<RowStep> job{arguments[0], arguments[1], arguments[2], {}};
  std::copy(parameters.begin(), parameters.end(), job.parameters);
  queue_job(job, static_cast<cudaStream_t>(stream));
}

/// The batch puts its own parameters before these.
template <class RowStep>
std::shared_ptr<kernels::External> step_kernel(std::string_view name, std::vector<int64_t> parameters = {}) {
  return std::make_shared<kernels::External>(kernels::External{"step " + std::string(name),
                                                               launch_step<RowStep>, std::move(parameters),
                                                               launch_block_program<RowStep>});
}

}  // namespace pullback::cuda

namespace pullback {

/// Like `environment`, but a batch on a GPU steps there. The type must be trivially copyable and hold no
/// address, and its `reset`, its `step` and all that they call must be PULLBACK_SHARED.
template <class Make>
EnvironmentType environment_on_device(Make make) {
  using Environment = decltype(make());
  const auto find = [](Device device) {
    return device.is_host() ? nullptr : cuda::step_kernel<cuda::StepRow<Environment>>("environment");
  };
  return {[make, find]() mutable { return std::make_unique<detail::WithKernel<Environment>>(make, find); },
          /*is_plentiful=*/true};
}

}  // namespace pullback
