#include <algorithm>

#include <pullback/algos/action_head.h>
#include <pullback/algos/encoder.h>
#include <pullback/algos/policy/file.h>
#include <pullback/algos/policy/parts.h>
#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/files/migration.h>
#include <pullback/runs/files/policy_weights.h>

namespace pullback {
namespace {

constexpr const char* kAlgorithmPrefix = "practice.";
constexpr std::string_view kSettings = "settings.";

const char* format_of(FileKind kind) {
  constexpr const char* kFormats[] = {"pullback checkpoint", "pullback best", "pullback agent"};
  return kFormats[static_cast<int>(kind)];
}

/// Its network's weights, with their shapes.
std::vector<std::string> layers_of(const Policy& policy) {
  std::vector<std::string> layers;
  for (const FrozenNode& node : policy.parts().graph().nodes()) {
    if (!node.name.empty() && !node.name.starts_with(FrozenGraph::kUnnamed) &&
        !node.name.starts_with("observation_"))
      layers.push_back(text(node.name, ' ', Shape(node.attributes)));
  }
  std::ranges::sort(layers);
  return layers;
}

/// Throws if the weights behind a file's policy would mean something else to this learner, even with the
/// right shapes.
void require_fit(const TensorReader& file, const Policy& stored, const Learner& learner) {
  const Policy wanted = learner.policy();
  for (const auto& [key, value] : wanted.parts().description) {
    const auto& notes = stored.parts().description;
    if (key == "activation" && notes.contains(key) && notes.at(key) != value)
      fail("the activations differ: it was trained with activation = ", notes.at(key).substr(0, 40),
           ", and this has ", value);
  }
  if (wanted.parts().description.contains("activation") && !stored.parts().description.contains("activation"))
    fail("it was trained with a network of your own; give the same one as network");
  const std::vector<std::string> had = layers_of(stored), has = layers_of(wanted);
  if (const auto [first, second] = std::ranges::mismatch(had, has); had != has) {
    fail("the layers differ: ", first == had.end() ? "nothing" : *first, " was stored where ",
         second == has.end() ? "nothing" : *second, " is wanted");
  }
  const bool can_normalize =
      learner.learned().starting_with(Encoder::kPrefix).size() > 0 ||
      std::ranges::count(wanted.parts().graph().nodes(), "observation_shift", &FrozenNode::name) > 0;
  if (find_policy_tensor(file, "observation_shift") != nullptr && !can_normalize)
    fail("it was trained with normalize_observations = true");

  // Release 0.1 recorded neither a choice's first number, nor types, nor the parts of observations.
  const bool is_whole = file.metadata.contains("policy.spaces");
  const Space &was = stored.action_space(), &is = wanted.action_space();
  const bool has_bounds =
      ActionScale(was).low == ActionScale(is).low && ActionScale(was).high == ActionScale(is).high;
  if (was.choices != is.choices ||
      (is_whole ? !has_bounds || was.is_integer() != is.is_integer() : !has_bounds && !is.is_discrete()))
    fail("the action spaces differ");
  const Space &saw = stored.observation_space().unmasked(), &sees = wanted.observation_space().unmasked();
  if (saw.kind != Space::Kind::box && sees.kind != Space::Kind::box && !saw.has_layout_of(sees))
    fail("the observation spaces differ");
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

Checkpoint all_but_the_agent(TensorReader& file) {
  const Policy policy = read_policy(file);
  return {{},
          read_tensors(file, kAlgorithmPrefix),
          read_tensors(file, "run."),
          policy,
          settings_in(file),
          file.metadata};
}

}  // namespace

Checkpoint Checkpoint::load(const std::filesystem::path& path) {
  TensorReader file = open_policy_file(path);
  Checkpoint checkpoint = all_but_the_agent(file);
  checkpoint.agent = read_tensors(file, kAgentPrefix);
  return checkpoint;
}

void Checkpoint::load_into(const std::filesystem::path& path, Learner& learner, const Settings& settings,
                           const std::function<void(const Checkpoint&)>& use) {
  TensorReader file = open_policy_file(path);
  const Checkpoint rest = all_but_the_agent(file);
  try {
    if (!file.metadata.contains("state_version") || file.metadata["format"] == format_of(FileKind::best))
      fail("it holds only weights, and this needs the whole checkpoint");
    require_version(file, "state", kStateVersion);
    require_fit(file, rest.policy, learner);
    require_same_settings(rest.settings, settings);
    read_agent(file, learner.state(), /*whole=*/true);
    use(rest);
  } catch (const Error& error) {
    fail<InputError>(file.source(), " does not fit this run: ", error.what());
  }
}

void Checkpoint::save(const std::filesystem::path& file, FileKind kind) const {
  TensorFile contents = policy_file(policy, format_of(kind));
  contents.metadata["state_version"] = text(kStateVersion);
  for (const auto& [name, value] : settings) contents.metadata[text(kSettings, name)] = value;
  contents.metadata.insert(metadata.begin(), metadata.end());
  contents.tensors.add_all(agent, kAgentPrefix);
  contents.tensors.add_all(algorithm, kAlgorithmPrefix);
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
