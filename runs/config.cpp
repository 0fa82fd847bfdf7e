#include <charconv>

#include <toml++/toml.h>

#include <pullback/engine/files.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/config.h>
#include <pullback/runs/presets.h>

namespace pullback {
namespace {

// How each type of option is read from TOML, written to it, and described.

template <class T>
bool read(const toml::node& node, T* target) {
  // toml++ converts between integers and reals where nothing is lost, and so would between numbers and bools.
  const std::optional<T> value =
      node.is_boolean() == std::is_same_v<T, bool> ? node.value<T>() : std::nullopt;
  if (value) *target = *value;
  return value.has_value();
}

bool read(const toml::node& node, Schedule* target) {
  const toml::array* ends = node.as_array();
  if (ends == nullptr) return read(node, &target->start) && read(node, &target->end);
  return ends->size() == 2 && read((*ends)[0], &target->start) && read((*ends)[1], &target->end);
}

bool read(const toml::node& node, std::vector<int64_t>* target) {
  const toml::array* list = node.as_array();
  target->assign(list == nullptr ? 1 : list->size(), 0);
  for (size_t i = 0; i < target->size(); ++i) {
    if (!read(list == nullptr ? node : (*list)[i], &(*target)[i])) return false;
  }
  return true;
}

bool read(const toml::node& node, const Choice& choice) {
  const std::optional<std::string> name = node.value<std::string>();
  if (name) *choice.index = static_cast<std::uint8_t>(find_name("choice", *name, choice.names));
  return name.has_value();
}

std::string written(const bool* value) { return *value ? "true" : "false"; }
std::string written(const int64_t* value) { return std::to_string(*value); }
std::string written(const Choice& choice) { return '"' + choice.names[*choice.index] + '"'; }

std::string written(const double* value) {
  char digits[32];
  const std::string shortest(digits,
                             std::to_chars(digits, std::end(digits), *value, std::chars_format::general).ptr);
  return shortest.find_first_of(".e") == std::string::npos ? shortest + ".0" : shortest;
}

std::string written(const Schedule* schedule) {
  return schedule->is_constant() ? written(&schedule->start)
                                 : text('[', written(&schedule->start), ", ", written(&schedule->end), ']');
}

std::string written(const std::vector<int64_t>* values) {
  std::vector<std::string> items;
  for (const int64_t& value : *values) items.push_back(written(&value));
  return '[' + join(items) + ']';
}

std::string expected(const bool*, const Range&) { return "true or false"; }
std::string expected(const Choice& choice, const Range&) { return join(choice.names, " or "); }
std::string expected(const int64_t*, const Range& range) { return "a whole number, " + range.description(); }
std::string expected(const double*, const Range& range) { return "a number, " + range.description(); }
std::string expected(const Schedule*, const Range& range) {
  return "a number or [first, last], " + range.description();
}
std::string expected(const std::vector<int64_t>*, const Range& range) {
  return "a list of whole numbers, " + range.description();
}

std::string written(const Option& option) {
  return std::visit([](const auto& target) { return written(target); }, option.target);
}

std::string expected(const Option& option) {
  return std::visit([&](const auto& target) { return expected(target, option.range); }, option.target);
}

void read(const toml::node& node, const Option& option) {
  if (!std::visit([&](const auto& target) { return read(node, target); }, option.target)) {
    fail<InputError>(option.name, " must be ", expected(option));
  }
  option.validate();
}

toml::table parse(std::string_view toml, const std::string& source) {
  try {
    return toml::parse(toml);
  } catch (const toml::parse_error& error) {
    fail<InputError>(source, ':', error.source().begin.line, ": ", error.description());
  }
}

std::string read_text(const std::filesystem::path& file) {
  std::string contents(Config::kMaxFileBytes + 1, '\0');
  contents.resize(open_file(file).read(contents.data(), std::ssize(contents)).gcount());
  if (std::ssize(contents) > Config::kMaxFileBytes)
    fail<InputError>(file.string(), " is over the limit of ", Config::kMaxFileBytes, " bytes");
  return contents;
}

std::string_view trimmed(std::string_view words) {
  words.remove_prefix(std::min(words.find_first_not_of(' '), words.size()));
  return words.substr(0, words.find_last_not_of(' ') + 1);
}

}  // namespace

Config::Config(const Algorithm& algorithm) : algorithm_(algorithm.name), recipe_(algorithm.defaults()) {}

Config::Config(std::string_view algorithm, std::string_view environment)
    : Config(find_named("algorithm", algorithm, algorithms())) {
  environment_ = built_in_environment(environment).name;
  merge(preset(algorithm_, environment_), "the preset");
}

Config Config::load(const std::filesystem::path& file) {
  const std::string contents = read_text(file);
  const toml::table table = parse(contents, file.string());
  const auto algorithm = table["algorithm"].value<std::string>(),
             environment = table["environment"].value<std::string>();
  if (!algorithm || !environment)
    fail<InputError>(file.string(), " does not name an algorithm and an environment");
  Config config(*algorithm, *environment);
  config.merge(contents, file.string());
  return config;
}

std::vector<Option> Config::declare() {
  std::vector<Option> options{
      {"seed", &seed, "the seed of every random stream"},
      {"steps", &steps, "environment steps, rounded up to whole iterations", {1, 1e15}},
      {"envs", &envs, "environments that step together", {1, 1 << 20}},
      {"log_every", &log_every, "the fewest steps between rows of metrics.csv", {1}},
      {"checkpoint_seconds", &checkpoint_seconds, "time between checkpoints"},
  };
  std::ranges::move(recipe_->declare(), std::back_inserter(options));
  return options;
}

void Config::merge(const std::filesystem::path& file) { merge(read_text(file), file.string()); }

void Config::merge(std::string_view toml, const std::string& source) {
  std::vector<Option> options = declare();
  std::vector<const Option*> seen;
  const toml::table table = parse(toml, source);
  for (const auto& [key, node] : table) {
    try {
      if (key == "environment" ||
          (key == "algorithm" && find_name("algorithm", node.value_or(""), {algorithm_}) == 0))
        continue;
      const Option& option = find_named("option", key.str(), options);
      if (std::ranges::count(seen, &option) > 0)
        fail<InputError>(option.name, " is set twice, in different letter cases");
      seen.push_back(&option);
      read(node, option);
    } catch (const InputError& error) {
      fail<InputError>(source, ':', key.source().begin.line, ": ", error.what());
    }
  }
}

void Config::set(std::string_view assignment) {
  const size_t sign = assignment.find('=');
  if (sign == std::string_view::npos) fail<InputError>("a setting is KEY=VALUE, but got '", assignment, '\'');
  std::vector<Option> options = declare();
  const Option& option = find_named("option", trimmed(assignment.substr(0, sign)), options);
  const std::string_view value = trimmed(assignment.substr(sign + 1));
  try {
    // Reading it as a list accepts "64,64" as well as one value. Its end is on a line of its own, beyond any
    // comment.
    const toml::table table = toml::parse(text("value = [", value, "\n]"));
    const toml::array& items = *table["value"].as_array();
    if (table.size() == 1 && !items.empty()) return read(items.size() == 1 ? items[0] : items, option);
  } catch (const toml::parse_error&) {  // A bare word
  }
  read(toml::value(std::string(value)), option);
}

std::string Config::to_toml() const {
  std::string toml = text("algorithm = \"", algorithm_, "\"\nenvironment = \"", environment_, "\"\n");
  // Declaring needs write access, but nothing here writes through it.
  for (const Option& option : const_cast<Config*>(this)->declare())
    toml += text(option.name, " = ", written(option), "  # ", option.help, '\n');
  return toml;
}

std::string Config::describe_options(const Algorithm& algorithm) {
  Config defaults(algorithm);
  std::string lines;
  for (const Option& option : defaults.declare()) {
    lines += text("  ", option.name, " = ", written(option), "\n      ", option.help, " (", expected(option),
                  ")\n");
  }
  return lines;
}

}  // namespace pullback
