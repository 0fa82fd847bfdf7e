#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/counts.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/files/policy_file.h>

namespace pullback {
namespace {

constexpr const char* kAgent = "agent.";

std::string sizes_text(const Policy& policy) {
  std::vector<std::string> sizes;
  for (const int64_t size : policy.sizes()) sizes.push_back(text(size));
  return join(sizes, "-");
}

/// Throws if the weights behind `policy` would mean something else to an agent with the other one, even with
/// the right shapes.
void require_fit(const Policy& policy, const Policy& other) {
  const Policy::Parts &stored = policy.parts(), &wanted = other.parts();
  if (wanted.activation != stored.activation) fail("the activations differ");
  if (other.sizes() != policy.sizes())
    fail("the layers differ: ", sizes_text(policy), " were stored, and ", sizes_text(other), " are wanted");
  if (wanted.shift.empty() != stored.shift.empty()) fail("only one of them normalises its observations");
  if (wanted.action.low != stored.action.low || wanted.action.high != stored.action.high)
    fail("the action spaces differ");
}

/// Metrics may come and go, because nothing is learned from them.
void read_state(TensorReader& file, const Variables& state) {
  constexpr const char* kMetrics = "metrics.";
  Variables stored;
  for (const TensorReader::Entry& entry : file.entries) {
    if (!entry.name.starts_with(kAgent)) continue;
    const std::string name = entry.name.substr(std::string_view(kAgent).size());
    if (state.contains(name)) {
      stored.add(name, state[name]);
    } else if (!name.starts_with(kMetrics)) {
      fail("this agent has nothing like '", entry.name, '\'');
    }
  }
  Variables wanted, fresh;
  for (const auto& [name, variable] : state)
    (name.starts_with(kMetrics) && !stored.contains(name) ? fresh : wanted).add(name, variable);
  read_into(file, wanted, kAgent);
  for (const auto& [name, variable] : fresh) variable.assign(zeros_like(variable));
}

Checkpoint all_but_the_agent(TensorReader& file) {
  const Policy policy = read_policy(file);
  return {{}, read_tensors(file, "practice."), read_tensors(file, "run."), policy, file.metadata};
}

}  // namespace

Checkpoint Checkpoint::load(const std::filesystem::path& path) {
  TensorReader file = open_policy_file(path);
  Checkpoint checkpoint = all_but_the_agent(file);
  checkpoint.agent = read_tensors(file, kAgent);
  return checkpoint;
}

void Checkpoint::load_into(const std::filesystem::path& path, Learner& learner,
                           const std::function<void(const Checkpoint&)>& use) {
  TensorReader file = open_policy_file(path);
  const Checkpoint rest = all_but_the_agent(file);
  try {
    if (file.metadata["format"] == format_of(FileKind::best) ||
        file.metadata["format"] == format_of(FileKind::policy))
      fail("it holds only weights, and this needs the whole checkpoint");
    require_version(file, "state", kStateVersion);
    require_fit(rest.policy, learner.policy());
    read_state(file, learner.state());
    use(rest);
  } catch (const Error& error) {
    fail<InputError>(file.source(), " does not fit this run: ", error.what());
  }
}

void Checkpoint::save(const std::filesystem::path& file, FileKind kind) const {
  TensorFile contents = policy_file(policy, kind);
  contents.metadata["state_version"] = text(kStateVersion);
  contents.metadata.insert(metadata.begin(), metadata.end());
  contents.tensors.add_all(agent, kAgent);
  contents.tensors.add_all(practice, "practice.");
  contents.tensors.add_all(run, "run.");
  contents.save(file);
}

std::optional<SavedCounts> saved_counts(const std::filesystem::path& folder) {
  try {
    TensorReader file(checkpoint_path(folder));
    const Tensors run = all_but_the_agent(file).run;
    return SavedCounts{as_count(run["steps"].item()), as_count(run["updates"].item())};
  } catch (const Error&) {
    return std::nullopt;
  }
}

void load_learned(Learner& learner, const std::filesystem::path& path) {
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
  Checkpoint{learner.state(), {}, {}, learner.policy(), {}}.save(file, FileKind::agent);
}

void load_agent(Learner& learner, const std::filesystem::path& path) {
  Checkpoint::load_into(path, learner, [](const Checkpoint&) {});
}

}  // namespace pullback
