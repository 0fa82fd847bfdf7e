#include <algorithm>

#include <pullback/engine/files/files.h>
#include <pullback/engine/support/names.h>
#include <pullback/kernels/error.h>
#include <pullback/runs/folder.h>
#include <pullback/runs/report/groups.h>

namespace pullback::report {
namespace {

namespace fs = std::filesystem;

std::string trimmed(const std::string& words) {
  constexpr const char* kAround = " \t\r\"";
  const size_t first = words.find_first_not_of(kAround);
  return first == std::string::npos ? "" : words.substr(first, words.find_last_not_of(kAround) + 1 - first);
}

/// Takes the lines as text, and not as a `Config`, because the environment need not be a built-in one.
Settings read_settings(const fs::path& file) {
  Settings settings;
  if (!exists(file)) return settings;
  refuse_special_file(file);
  std::ifstream in = open_file(file);
  if (file_size(file) > kMaxConfigBytes)
    fail<InputError>(file.string(), " is longer than ", kMaxConfigBytes, " bytes");
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    bool is_quoted = false;
    line.erase(std::ranges::find_if(line,
                                    [&](char c) {
                                      is_quoted ^= c == '"';
                                      return c == '#' && !is_quoted;
                                    }),
               line.end());
    if (const size_t equals = line.find('='); equals != std::string::npos)
      settings.emplace_back(trimmed(line.substr(0, equals)), trimmed(line.substr(equals + 1)));
  }
  return settings;
}

std::string value_of(const Settings& settings, const std::string& name) {
  const auto found = std::ranges::find(settings, name, &Settings::value_type::first);
  return found != settings.end() ? found->second : "";
}

/// A program's own runs have no config, so only their names and their place say that they belong together.
std::string seed_in_name(const fs::path& folder) {
  const std::string name = canonical(folder).filename().string();
  return name.starts_with(kSeedPrefix) ? name.substr(std::string_view(kSeedPrefix).size()) : "";
}

void place(std::vector<Group>& groups, const fs::path& folder) {
  Settings settings = read_settings(config_path(folder));
  const Group::Run run{folder, settings.empty() ? seed_in_name(folder) : value_of(settings, "seed")};
  std::erase_if(settings, [](const auto& setting) { return setting.first == "seed"; });
  // Two runs of one seed are no sample of seeds. They may be from different builds, or different weights.
  const auto home = std::ranges::find_if(groups, [&](const Group& group) {
    const Group::Run& other = group.runs[0];
    const bool is_sibling =
        !run.seed.empty() && !other.seed.empty() && equivalent(folder / "..", other.folder / "..");
    return (is_sibling || !settings.empty()) && group.settings == settings &&
           std::ranges::count(group.runs, run.seed, &Group::Run::seed) == 0;
  });
  if (home != groups.end()) return home->runs.push_back(run);
  if (groups.size() == kMostGroups)
    fail<InputError>("a report compares at most ", kMostGroups, " sets of settings, and ", folder.string(),
                     " is one more");
  groups.push_back({std::move(settings), {run}});
}

/// Presets differ in nearly everything, so other settings are compared only within one algorithm and
/// environment.
std::string differences(const Group& group, const std::vector<Group>& groups) {
  const auto differs = [&](const Group& other, const std::string& name) {
    return value_of(other.settings, name) != value_of(group.settings, name);
  };
  std::vector<std::string> parts;
  for (const auto& setting : group.settings) {
    const std::string& name = setting.first;
    const bool is_kind = name == "algorithm" || name == "environment";
    const auto stands_out = [&](const Group& other) {
      return (is_kind || (!differs(other, "algorithm") && !differs(other, "environment"))) &&
             differs(other, name);
    };
    if (std::ranges::any_of(groups, stands_out))
      parts.push_back((is_kind ? "" : name + " = ") + setting.second);
  }
  return join(parts);
}

}  // namespace

std::vector<Group> group_runs(const std::vector<fs::path>& folders) {
  std::vector<Group> groups;
  for (const fs::path& folder : folders) place(groups, folder);
  std::vector<std::string> labels;
  for (const Group& group : groups) labels.push_back(differences(group, groups));
  for (size_t i = 0; i < groups.size(); ++i) {
    const fs::path first = as_seen_from_here(groups[i].runs[0].folder);
    const std::string folder = first.string() + (groups[i].runs.size() > 1 ? " and others" : "");
    const bool is_shared = std::ranges::count(labels, labels[i]) > 1;
    groups[i].label = labels[i].empty() ? folder : is_shared ? text(labels[i], " (", folder, ')') : labels[i];
  }
  return groups;
}

}  // namespace pullback::report
