#include <algorithm>

#include <pullback/engine/files/files.h>
#include <pullback/engine/support/names.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/config/config.h>
#include <pullback/runs/config/presets.h>
#include <pullback/version.h>

namespace pullback {
namespace {

std::string read_text(const std::filesystem::path& file) {
  std::string contents(kMaxConfigBytes + 1, '\0');
  contents.resize(open_file(file).read(contents.data(), std::ssize(contents)).gcount());
  if (std::ssize(contents) > kMaxConfigBytes)
    fail<InputError>(file.string(), " is over the limit of ", kMaxConfigBytes, " bytes");
  return contents;
}

std::string_view trimmed(std::string_view words) {
  words.remove_prefix(std::min(words.find_first_not_of(' '), words.size()));
  return words.substr(0, words.find_last_not_of(' ') + 1);
}

std::string_view key_of(std::string_view assignment) {
  return trimmed(assignment.substr(0, assignment.find('=')));
}

/// Such options are read before the others, wherever they stand.
bool is_selector(std::string_view key, const std::vector<Option>& options) {
  return std::ranges::any_of(
      options, [&](const Option& option) { return option.selects && same_but_for_case(key, option.name); });
}

EnvironmentType find_environment(std::string_view name) {
  if (!name.starts_with(kFromPython)) return built_in_environment(name);
  require_plain_name("environment", name);
  const auto refuse =
      [own = std::string(name.substr(kFromPython.size()))]() -> std::unique_ptr<detail::AnyEnvironment> {
    fail<InputError>("this needs the environment ", own,
                     ", which only Python can make. Pass it again, as in pullback.load(folder, env) and "
                     "pullback.resume(folder, env), or as --env ENV to the command that pip installs");
  };
  return {refuse};
}

class PythonAgentConfig final : public AgentConfig {
 public:
  std::unique_ptr<Agent> make_agent(const BatchSpec& spec, const RunContext& context) const override {
    if (!context.agent)
      fail<InputError>("this needs the run's own agent; in Python, give its class again as agent=");
    return context.agent(spec, context.seed, context.agent_options);
  }
  Settings settings(const RunContext& context) const override { return context.agent_options; }

 private:
  std::vector<Option> declare_agent() override { return {}; }
};

NamedAlgorithm any_algorithm(std::string_view name) {
  if (!name.starts_with(kFromPython)) return find_algorithm(name);
  require_plain_name("algorithm", name);
  return {std::string(name), {}, [] { return std::make_unique<PythonAgentConfig>(); }};
}

}  // namespace

Config::Config(const NamedAlgorithm& algorithm)
    : algorithm_(algorithm.name), options_(algorithm.defaults()), is_evaluated_(!algorithm.needs_tasks) {}

Config::Config(std::string_view algorithm, std::string_view environment, const Spec& spec)
    : Config(any_algorithm(algorithm)) {
  choose_environment(environment);
  takes_presets_ = true;
  std::string_view settings = preset_for(algorithm_);
  if (settings.empty())
    settings = general_preset(algorithm_, [&] { return is_built_in() ? environment_.spec() : spec; });
  merge(settings, text("the preset of ", algorithm_, " for ", environment_name_));
  given_.clear();
  for (const Option& option : declare()) {
    if (option.selects) follow(option);
  }
}

void Config::choose_environment(std::string_view name) {
  environment_ = find_environment(name);
  environment_name_ = name.starts_with(kFromPython) ? name : built_in_environment(name).name;
}

bool Config::is_built_in() const { return !environment().starts_with(kFromPython); }

bool Config::has_own_agent() const { return algorithm_.starts_with(kFromPython); }

bool Config::take_for_agent(const TomlEntry& entry) {
  if (!has_own_agent() || entry.key == "algorithm" || entry.key == "environment") return false;
  const std::vector<Option> options = declare();
  if (std::ranges::count(options, entry.key, &Option::name) > 0) return false;
  require_plain_name("option", entry.key);
  if (entry.value.empty()) fail<InputError>(entry.key, " must be a number, a bool, text or a list");
  agent_options_[entry.key] = entry.value;
  return true;
}

std::string_view Config::preset_for(std::string_view algorithm) const {
  return preset(algorithm, environment().substr(is_built_in() ? 0 : kFromPython.size()));
}

void Config::follow(const Option& selector) {
  const Choice& choice = std::get<Choice>(selector.target);
  const std::string& chosen = choice.names[*choice.index];
  auto given = given_;
  before_preset_.clear();
  for (const Option& option : declare()) {
    if (!option.selects) before_preset_[option.name] = value_text(option);
  }
  if (takes_presets_)
    merge(preset_for(text(algorithm_, ' ', chosen)),
          text("the preset of ", chosen, " for ", environment_name_));
  given_ = std::move(given);
  const std::vector<Option> options = declare();
  for (const auto& [name, value] : given_) {
    const auto option = std::ranges::find(options, name, &Option::name);
    if (option == options.end())
      fail<InputError>(name, " was set, but is not an option when ", selector.name, " is ", chosen);
    set_option(*option, value);
  }
}

void Config::change(const Option& option, const std::function<void()>& write) {
  if (!option.selects) {
    write();
    given_[option.name] = value_text(option);
    return;
  }
  const std::string before = value_text(option);
  const std::vector<Option> earlier = declare();
  write();
  if (value_text(option) == before) return;
  for (const Option& each : earlier) {
    if (before_preset_.contains(each.name)) set_option(each, before_preset_[each.name]);
  }
  follow(option);
}

Config Config::load(const std::filesystem::path& file) {
  const std::string contents = read_text(file);
  std::optional<std::string> algorithm, environment;
  for (const TomlEntry& entry : parse_entries(contents, file.string())) {
    if (entry.key == "algorithm") algorithm = entry.word;
    if (entry.key == "environment") environment = entry.word;
  }
  if (!algorithm || !environment)
    fail<InputError>(file.string(), " does not name an algorithm and an environment");
  Config config(any_algorithm(*algorithm));
  config.choose_environment(*environment);
  config.merge(contents, file.string());
  for (const Option& option : config.declare()) {
    if ((option.name == "normalize_observations" || option.name == "convolve") &&
        !config.given_.contains(option.name))
      set_option(option, "false");
  }
  if (!config.given_.contains("eval_episodes")) config.eval_episodes = 0;
  return config;
}

std::vector<Option> Config::declare() {
  std::vector<Option> options{
      {"seed", &seed, "the seed of every random stream"},
      {"steps", &steps, "environment steps, rounded up to whole iterations", {1, 1e15}},
      {"log_every", &log_every, "the fewest steps between rows of metrics.csv", {1}},
      {"checkpoint_seconds", &checkpoint_seconds,
       "time between checkpoints; a large one waits until it takes at most 2% of the time"},
      {"guards", &guards, "warn of gradients that stay zero, and of other signs of not learning"},
  };
  if (is_evaluated_) {  // An algorithm with tasks has tests of its own.
    options.insert(
        options.end(),
        {{"eval_episodes",
          &eval_episodes,
          "the most episodes for each row of evaluation.csv; 0 is off",
          {0, 1e6}},
         {"eval_every",
          &eval_every,
          "steps between evaluations in one more environment; with 0, ten policies are scored after training",
          {0, 1e15}},
         {"stop_return", &stop_return, "end the run once such an evaluation reaches this", kAnyNumber}});
  }
  std::ranges::move(options_->declare(), std::back_inserter(options));
  return options;
}

void Config::merge(const std::filesystem::path& file) { merge(read_text(file), file.string()); }

void Config::merge(std::string_view toml, const std::string& source) {
  const std::vector<TomlEntry> entries = parse_entries(toml, source);
  std::vector<std::string> seen;
  for (const bool selectors : {true, false}) {
    const std::vector<Option> options = declare();
    std::vector<std::string> names;
    for (const Option& option : options) names.push_back(option.name);
    names.insert(names.end(), {"algorithm", "environment"});
    for (const TomlEntry& entry : entries) {
      if (is_selector(entry.key, options) != selectors) continue;
      try {
        if (take_for_agent(entry)) continue;
        const size_t index = find_name("option", entry.key, names);
        const std::string& name = names[index];
        if (std::ranges::count(seen, name) > 0)
          fail<InputError>(name, " is set twice, in different letter cases");
        seen.push_back(name);
        if (name == "algorithm") {
          const std::string named = any_algorithm(entry.word.value_or("")).name;
          if (named != algorithm_) fail<InputError>("these settings are for ", named, ", not ", algorithm_);
        } else if (name == "environment") {
          find_environment(entry.word.value_or(""));
        } else {
          change(options[index], [&] { entry.give_to(options[index]); });
        }
      } catch (const InputError& error) {
        fail<InputError>(source, ':', entry.line, ": ", error.what());
      }
    }
  }
}

void Config::set(std::string_view assignment) {
  const size_t sign = assignment.find('=');
  if (sign == std::string_view::npos) fail<InputError>("a setting is KEY=VALUE, but got '", assignment, '\'');
  const std::vector<Option> options = declare();
  if (has_own_agent() && std::ranges::count(options, key_of(assignment), &Option::name) == 0)
    return merge(assignment, "an option of the agent's");
  const Option& option = find_named("option", key_of(assignment), options);
  change(option, [&] { set_option(option, trimmed(assignment.substr(sign + 1))); });
}

void Config::set_all(std::vector<std::string> assignments) {
  std::stable_partition(assignments.begin(), assignments.end(),
                        [options = declare()](const std::string& assignment) {
                          return is_selector(key_of(assignment), options);
                        });
  for (const std::string& assignment : assignments) set(assignment);
}

std::string Config::to_toml() const {
  std::string toml = text("# Written by pullback ", PULLBACK_VERSION, "\nalgorithm = \"", algorithm_,
                          "\"\nenvironment = \"", environment(), "\"\n");
  // Declaring needs write access, but nothing here writes through it.
  for (const Option& option : const_cast<Config*>(this)->declare())
    toml += text(option.name, " = ", value_text(option), "  # ", option.help, '\n');
  for (const auto& [name, value] : agent_options_) toml += text(name, " = ", value, '\n');
  return toml;
}

std::vector<OptionText> Config::describe_options(const NamedAlgorithm& algorithm) {
  Config defaults(algorithm);
  std::vector<OptionText> described;
  for (const Option& option : defaults.declare())
    described.push_back({option.name, value_text(option), option.help, allowed_text(option)});
  return described;
}

}  // namespace pullback
