#pragma once

#include <pullback/envs/batch/episode.h>
#include <pullback/envs/envs.h>

namespace pullback {

using detail::AnyEnvironment;
using detail::MakeEnvironment;

/// A batch's whole state. It is the same wherever the batch runs, so a checkpoint opens on any device.
struct BatchState {
  std::vector<float> observations;
  std::vector<std::string> states;  ///< One for each environment, or none
  std::vector<Episode> episodes;
  Episodes finished;
};

/// What stands behind `Envs`, which has already checked its arguments.
class detail::Batch {
 public:
  virtual ~Batch() = default;
  virtual const Tensor& observations() = 0;
  virtual const Outcome& step(const Tensor& actions) = 0;
  /// An empty task begins scoring instead.
  virtual void start_tasks(std::span<const TaskAssignment> assignments, std::optional<uint64_t> seed) = 0;
  virtual void use_threads(ThreadPool*) {}
  virtual bool is_fresh() const = 0;
  virtual Episodes take_episodes() = 0;
  virtual BatchState save() const = 0;
  /// Returns false if any episode could not be continued.
  virtual bool restore(const BatchState& state) = 0;
  virtual bool has_lost_state() const { return false; }
  virtual std::shared_ptr<AnyEnvironment> lend_one_to_draw() = 0;
  virtual std::shared_ptr<std::vector<AnyEnvironment*>> lend(int64_t most) = 0;
};
using detail::Batch;

/// The most steps of an episode that are recorded. A longer one cannot be continued.
int64_t longest_replay(const Spec& spec);

/// Gives an environment a `save` and a `load`, by recording its episode in progress.
std::unique_ptr<AnyEnvironment> replayed(std::unique_ptr<AnyEnvironment> environment);

/// Each call gives a stand-in for the next of those.
MakeEnvironment stand_ins(std::shared_ptr<std::vector<AnyEnvironment*>> lent);

/// Steps the environments on the host, and hands their tensors over on `device`. Other ranks' are null.
std::unique_ptr<Batch> host_batch(std::vector<std::unique_ptr<AnyEnvironment>> environments,
                                  const BatchSpec& spec, uint64_t seed, Device device);

/// Takes over from a host batch, and steps on the device with this kernel. Its `observations` and `step`
/// are tensor ops, so they can be part of a compiled function.
std::unique_ptr<Batch> resident_batch(std::shared_ptr<Batch> host, const BatchSpec& spec, Device device,
                                      std::shared_ptr<kernels::External> kernel);

}  // namespace pullback
