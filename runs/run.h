#pragma once

#include <pullback/algos/evaluate.h>
#include <pullback/runs/config/config.h>
#include <pullback/runs/folder.h>
#include <pullback/runs/inspect.h>
#include <pullback/runs/train.h>

// A run is a folder: its config, its metrics, its checkpoint and its best policy. Where only its weights are
// read, the path of its best.safetensors may stand for the folder.
namespace pullback {

/// What may differ between one call that trains a run and the next without changing what the run is.
struct RunControl {
  Device device{};
  std::function<void(const Progress&)> on_progress{};
  const std::atomic<bool>* stop = nullptr;
  ThreadPool* threads = nullptr;
  /// Called before the first step, once the folder is locked and holds its config.
  std::function<void(const std::filesystem::path& folder)> on_start{};
  /// All of them make the same call, and see the same files. Only the rank that writes a run calls back.
  Ranks ranks{};
  /// What relative paths start from, even if an environment changes the working directory.
  std::filesystem::path home = std::filesystem::current_path();
};

struct RunResult {
  std::filesystem::path folder;
  Progress progress;
};

/// Replaces a run's config.toml.
void write_config(const Config& config, const std::filesystem::path& folder);

/// Throws `InputError` unless a new run may go there.
void require_vacant(const std::filesystem::path& folder);

/// Throws `InputError` unless all ranks have the same settings, and compute alike.
void require_same_run(const Config& config, const RunControl& control);

/// A new learner in its environments.
std::shared_ptr<Algorithm> build_algorithm(const Config& config, Device device,
                                           ThreadPool* threads = nullptr);

/// Makes the next numbered folder under "out" in `home`, and returns its path from there.
std::filesystem::path claim_numbered_folder(const Config& config, const std::filesystem::path& home);

/// Trains in `folder`, which must not hold a run. If that is empty, it takes the next number under "out".
/// With `init`, it starts from what that run has learned.
RunResult start_run(const Config& config, std::filesystem::path folder, const std::filesystem::path& init,
                    const RunControl& control);
/// The same, but it stops before the first step, for `resume_run` to go on from. It returns the folder.
std::filesystem::path create_run(const Config& config, std::filesystem::path folder,
                                 const std::filesystem::path& init, const RunControl& control);

Config run_config(const std::filesystem::path& folder);
/// Continues a run with its own config, whose total of steps may have been changed. A finished run is left as
/// it is.
RunResult resume_run(const Config& config, const std::filesystem::path& folder, const RunControl& control);

/// Plays the run's policy on episodes that do not depend on those it trained on.
Evaluation evaluate_run(const Config& config, const std::filesystem::path& folder, int64_t episodes,
                        uint64_t seed, ThreadPool* threads = nullptr,
                        int64_t max_steps = EvaluateOptions::kUsualMaxSteps);

/// `explain`, from where a run's checkpoint left off. Nothing in the folder changes.
std::vector<ExplainedLoss> explain_run(const Config& config, const std::filesystem::path& folder,
                                       ExplainOptions options = {}, Device device = {});
/// The same for `gradcheck`.
std::vector<CheckedCase> gradcheck_run(const Config& config, const std::filesystem::path& folder,
                                       const GradcheckOptions& options, Device device = {});

/// A run's agent with what it has learned, for sampling. It needs no environment.
std::unique_ptr<Agent> trained_agent(const Config& config, const std::filesystem::path& folder);

/// Adapts a meta-learner's policy to a task.
Adaptation adapt_run(const Config& config, const std::filesystem::path& folder, const Task& task,
                     const AdaptOptions& how);

}  // namespace pullback
