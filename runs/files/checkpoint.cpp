#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/files/policy_file.h>

namespace pullback {
namespace {

constexpr const char* kAgent = "agent.";
constexpr std::string_view kSettings = "settings.";

std::string sizes_text(const Policy& policy) {
  std::vector<std::string> sizes;
  for (const int64_t size : policy.sizes()) sizes.push_back(text(size));
  return join(sizes, "-");
}

/// Throws if the weights behind `policy` would mean something else to an agent with the other one, even with
/// the right shapes.
void require_fit(const Policy& policy, const Policy& other, bool is_whole) {
  const Policy::Parts &stored = policy.parts(), &wanted = other.parts();
  if (wanted.activation != stored.activation) fail("the activations differ");
  if (other.sizes() != policy.sizes())
    fail("the layers differ: ", sizes_text(policy), " were stored, and ", sizes_text(other), " are wanted");
  if (wanted.shift.empty() != stored.shift.empty())
    fail("it was trained with normalize_observations = ", stored.shift.empty() ? "false" : "true");
  const Space &was = stored.action, &is = wanted.action;
  const bool has_bounds = was.low == is.low && was.high == is.high;
  if (was.choices != is.choices ||
      (is_whole ? !has_bounds || was.is_integer != is.is_integer : !has_bounds && !is.is_discrete()))
    fail("the action spaces differ");
}

Settings settings_in(const TensorReader& file) {
  Settings settings;
  for (const auto& [key, value] : file.metadata) {
    if (key.starts_with(kSettings)) settings[key.substr(kSettings.size())] = value;
  }
  return settings;
}

/// An agent's file brings its own generators.
Settings all_but_the_seed(const Learner& learner) {
  Settings settings = learner.settings();
  settings.erase("seed");
  return settings;
}

/// One that only one side has is from another release, or from another part of the run.
void require_same_settings(const Settings& stored, const Settings& wanted) {
  std::vector<std::string> changes;
  for (const auto& [name, value] : wanted) {
    if (stored.contains(name) && stored.at(name) != value)
      changes.push_back(text(name, " was ", stored.at(name).substr(0, 100), " and is now ", value));
  }
  if (!changes.empty())
    fail(join(changes), ". To go on with other settings, start a new run or agent from its weights");
}

/// Has the learner behave as the file's weights need while `load` runs, and afterwards unless that throws.
void inheriting(Learner& learner, const TensorReader& file, const Policy& policy,
                const std::function<void()>& load) {
  const Settings before = learner.settings();
  learner.inherit(settings_in(file));
  try {
    require_fit(policy, learner.policy(), has_whole_action_space(file));
    load();
  } catch (...) {
    learner.inherit(before);
    throw;
  }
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
  return {
      {},           read_tensors(file, "practice."), read_tensors(file, "run."), policy, settings_in(file),
      file.metadata};
}

}  // namespace

Checkpoint Checkpoint::load(const std::filesystem::path& path) {
  TensorReader file = open_policy_file(path);
  Checkpoint checkpoint = all_but_the_agent(file);
  checkpoint.agent = read_tensors(file, kAgent);
  return checkpoint;
}

void Checkpoint::load_into(const std::filesystem::path& path, Learner& learner,
                           const std::function<Settings()>& settings,
                           const std::function<void(const Checkpoint&)>& use) {
  TensorReader file = open_policy_file(path);
  const Checkpoint rest = all_but_the_agent(file);
  try {
    if (file.metadata["format"] == format_of(FileKind::best) ||
        file.metadata["format"] == format_of(FileKind::policy))
      fail("it holds only weights, and this needs the whole checkpoint");
    require_version(file, "state", kStateVersion);
    inheriting(learner, file, rest.policy, [&] {
      require_same_settings(rest.settings, settings());
      read_state(file, learner.state());
    });
    use(rest);
  } catch (const Error& error) {
    fail<InputError>(file.source(), " does not fit this run: ", error.what());
  }
}

void Checkpoint::save(const std::filesystem::path& file, FileKind kind) const {
  TensorFile contents = policy_file(policy, kind);
  contents.metadata["state_version"] = text(kStateVersion);
  for (const auto& [name, value] : settings) contents.metadata[text(kSettings, name)] = value;
  contents.metadata.insert(metadata.begin(), metadata.end());
  contents.tensors.add_all(agent, kAgent);
  contents.tensors.add_all(practice, "practice.");
  contents.tensors.add_all(run, "run.");
  contents.save(file);
}

Tensors in_place(const Variables& variables) {
  return variables.map([](const std::string&, const Variable& variable) { return detail::live(variable); });
}

void load_learned(Learner& learner, const std::filesystem::path& path) {
  TensorReader file = open_policy_file(path);
  const Policy policy = read_policy(file);
  try {
    inheriting(learner, file, policy, [&] { read_into(file, learner.learned(), kAgent); });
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
  Checkpoint::load_into(
      path, learner, [&] { return all_but_the_seed(learner); }, [](const Checkpoint&) {});
}

}  // namespace pullback
