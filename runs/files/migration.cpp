#include <pullback/algos/encoder.h>
#include <pullback/algos/policy/file.h>
#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/ops.h>
#include <pullback/runs/files/migration.h>

namespace pullback {

namespace {

using Entry = TensorReader::Entry;

/// In state version 1, a rollout's tensors were [steps, environments, ...].
void flatten_rollout(Entry& entry, const Shape& wanted) {
  if (entry.shape.rank() == wanted.rank() + 1 && wanted.rank() > 0)
    entry.shape = entry.shape.replacing(0, 2, {entry.shape.count(0, 2)});
}

}  // namespace

void read_agent(TensorReader& file, const Variables& variables, bool whole) {
  std::map<std::string, Entry*> stored;
  for (Entry& entry : file.entries) {
    if (entry.name.starts_with(kAgentPrefix))
      stored[entry.name.substr(std::string_view(kAgentPrefix).size())] = &entry;
  }
  const bool is_first_version = file.metadata["state_version"] == "1";
  for (const auto& [name, entry] : stored) {
    if (is_first_version && variables.contains(name)) flatten_rollout(*entry, variables[name].shape());
    // Nothing is learned from metrics. State version 1 also has the finished episodes.
    if (whole && !variables.contains(name) && !name.starts_with("metrics.") &&
        !(is_first_version && name == "finished"))
      fail("this agent has nothing like '", entry->name, '\'');
  }

  // Weights that were learned on raw observations keep them, however often they are saved and loaded.
  const bool is_raw = find_policy_tensor(file, "observation_shift") == nullptr;
  Variables read, absent;
  for (const auto& [name, variable] : variables) {
    const bool is_new = name.ends_with("truncated") || name.ends_with("lags") || name.ends_with("shared") ||
                        name.ends_with("is_off");
    const bool may_lack = name.starts_with("metrics.") || (is_first_version && is_new) ||
                          (is_raw && name.find(Encoder::kPrefix) != std::string::npos);
    (may_lack && !stored.contains(name) ? absent : read).add(name, variable);
  }
  read_into(file, read, kAgentPrefix);
  for (const auto& [name, variable] : absent)
    variable.assign(full_like(variable, is_raw && name.ends_with("is_off")));
}

}  // namespace pullback
