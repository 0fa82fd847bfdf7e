#include <cstring>

#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/runs/checkpoint.h>
#include <pullback/runs/policy_file.h>

namespace pullback {
namespace {

constexpr const char* kAgent = "agent.";

std::string sizes_text(const Policy& policy) {
  std::vector<std::string> sizes;
  for (const int64_t size : policy.sizes()) sizes.push_back(text(size));
  return join(sizes, "-");
}

Checkpoint all_but_the_agent(TensorReader& file) {
  const Policy policy = read_policy(file);
  return {{}, read_tensors(file, "environments."), read_tensors(file, "run."), policy, file.metadata};
}

}  // namespace

Checkpoint Checkpoint::load(const std::filesystem::path& path) {
  TensorReader file = open_policy_file(path);
  Checkpoint checkpoint = all_but_the_agent(file);
  checkpoint.agent = read_tensors(file, kAgent);
  return checkpoint;
}

void Checkpoint::load_into(const std::filesystem::path& path, const Learner& learner,
                           const std::function<void(const Checkpoint&)>& use) {
  TensorReader file = open_policy_file(path);
  const Checkpoint rest = all_but_the_agent(file);
  try {
    for (const char* format : {"pullback weights", "pullback policy"}) {
      if (file.metadata["format"] == format)
        fail("it holds only weights, and this needs the whole checkpoint");
    }
    require_fit(rest.policy, learner.policy());
    const Variables state = learner.state();
    for (const TensorReader::Entry& entry : file.entries) {
      if (entry.name.starts_with(kAgent) && !state.contains(entry.name.substr(std::strlen(kAgent))))
        fail("this agent has nothing like '", entry.name, '\'');
    }
    read_into(file, state, kAgent);
    use(rest);
  } catch (const Error& error) {
    fail<InputError>(file.source(), " does not fit this run: ", error.what());
  }
}

void Checkpoint::save(const std::filesystem::path& file, const char* format) const {
  TensorFile contents = policy_file(policy, format);
  contents.metadata.insert(metadata.begin(), metadata.end());
  contents.tensors.add_all(agent, kAgent);
  contents.tensors.add_all(environments, "environments.");
  contents.tensors.add_all(run, "run.");
  contents.save(file);
}

void require_fit(const Policy& policy, const Policy& other) {
  const Policy::Parts &stored = policy.parts(), &wanted = other.parts();
  if (wanted.activation != stored.activation) fail("the activations differ");
  if (other.sizes() != policy.sizes())
    fail("the layers differ: ", sizes_text(policy), " were stored, and ", sizes_text(other), " are wanted");
  if (wanted.shift.empty() != stored.shift.empty()) fail("only one of them normalises its observations");
  if (wanted.action.low != stored.action.low || wanted.action.high != stored.action.high)
    fail("the action spaces differ");
}

void load_learned(const std::filesystem::path& path, const Learner& learner) {
  TensorReader file = open_policy_file(path);
  const Policy policy = read_policy(file);
  try {
    require_fit(policy, learner.policy());
    read_into(file, learner.learned(), kAgent);
  } catch (const Error& error) {
    fail<InputError>("cannot start from ", file.source(),
                     ", whose agent is built differently: ", error.what());
  }
}

void save_agent(const Learner& learner, const std::filesystem::path& file) {
  Checkpoint{learner.state(), {}, {}, learner.policy(), {}}.save(file, "pullback agent");
}

void load_agent(const Learner& learner, const std::filesystem::path& path) {
  Checkpoint::load_into(path, learner, [](const Checkpoint&) {});
}

}  // namespace pullback
