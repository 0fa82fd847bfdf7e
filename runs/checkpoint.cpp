#include <pullback/engine/ops.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/runs/checkpoint.h>
#include <pullback/runs/policy_file.h>

namespace pullback {
namespace {

std::string sizes_text(const Policy& policy) {
  std::vector<std::string> sizes;
  for (const int64_t size : policy.sizes()) sizes.push_back(text(size));
  return join(sizes, "-");
}

}  // namespace

Checkpoint Checkpoint::load(const std::filesystem::path& folder, bool with_agent) {
  TensorReader file(checkpoint_path(folder));
  const Policy policy = read_policy(file);
  return {with_agent ? read_tensors(file, "agent.") : Tensors(), read_tensors(file, "environments."),
          read_tensors(file, "run."), policy, file.metadata};
}

void Checkpoint::load_agent(const std::filesystem::path& folder, const Variables& variables) {
  TensorReader file(checkpoint_path(folder));
  read_into(file, variables, "agent.");
}

void Checkpoint::save(const std::filesystem::path& folder) const {
  TensorFile file = policy_file(policy, "pullback checkpoint");
  file.metadata.insert(metadata.begin(), metadata.end());
  file.tensors.add_all(agent, "agent.");
  file.tensors.add_all(environments, "environments.");
  file.tensors.add_all(run, "run.");
  file.save(checkpoint_path(folder));
}

void Checkpoint::require_fit(const Policy& other) const {
  const Policy::Parts &stored = policy.parts(), &wanted = other.parts();
  if (wanted.activation != stored.activation) fail("the activations differ");
  if (other.sizes() != policy.sizes())
    fail("the layers differ: ", sizes_text(policy), " were stored, and ", sizes_text(other), " are wanted");
  if (wanted.shift.empty() != stored.shift.empty()) fail("only one of them normalises its observations");
  if (wanted.action.low != stored.action.low || wanted.action.high != stored.action.high)
    fail("the action spaces differ");
}

void load_learned(const std::filesystem::path& folder, const Learner& learner) {
  const Checkpoint source = Checkpoint::load(folder, /*with_agent=*/false);
  try {
    source.require_fit(learner.policy());
    Checkpoint::load_agent(folder, learner.learned());
  } catch (const Error& error) {
    fail<InputError>("cannot start from ", folder.string(),
                     ", whose agent is built differently: ", error.what());
  }
}

}  // namespace pullback
