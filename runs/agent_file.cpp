#include <pullback/algos/policy/file.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/files/fit.h>
#include <pullback/runs/files/migration.h>
#include <pullback/runs/files/policy_weights.h>

namespace pullback {
namespace {

/// An agent's file brings its own generators.
Settings all_but_the_seed(const Learner& learner) {
  Settings settings = learner.settings();
  settings.erase("seed");
  return settings;
}

}  // namespace

void load_learned(Learner& learner, const std::filesystem::path& path) {
  TensorReader file = open_policy_file(path);
  const Policy policy = read_policy(file);
  try {
    require_fit(file, policy, learner);
    file.metadata.contains("state_version") ? read_agent(file, learner.learned(), /*whole=*/false)
                                            : take_policy_weights(learner, policy);
  } catch (const Error& error) {
    fail<InputError>("cannot start from ", file.source(),
                     ", whose agent is built differently: ", error.what());
  }
}

void save_agent(const Learner& learner, const std::filesystem::path& file) {
  Checkpoint{in_place(learner.state()), {}, {}, learner.policy(), all_but_the_seed(learner), {}}.save(
      file, FileKind::agent);
}

void load_agent(Learner& learner, const std::filesystem::path& path) {
  Checkpoint::load_into(path, learner, all_but_the_seed(learner), [](const Checkpoint&) {});
}

}  // namespace pullback
