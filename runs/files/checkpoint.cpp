#include <pullback/algos/policy/file.h>
#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/files/fit.h>
#include <pullback/runs/files/migration.h>

namespace pullback {
namespace {

constexpr const char* kAlgorithmPrefix = "practice.";
constexpr std::string_view kSettings = "settings.";

const char* format_of(FileKind kind) {
  constexpr const char* kFormats[] = {"pullback checkpoint", "pullback best", "pullback agent"};
  return kFormats[static_cast<int>(kind)];
}

Settings settings_in(const TensorReader& file) {
  Settings settings;
  for (const auto& [key, value] : file.metadata) {
    if (key.starts_with(kSettings)) settings[key.substr(kSettings.size())] = value;
  }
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

}  // namespace pullback
