#include <charconv>

// toml++ 3.3 asserts things about its input that a malformed file makes false, just before it reports the
// error.
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

#include <pullback/engine/files/files.h>
#include <pullback/engine/support/names.h>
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

bool read(const toml::node& node, bool* target) {
  const std::optional<std::string> word = node.value<std::string>();
  if (!word) return read<bool>(node, target);
  *target = find_name("value", *word, {"true", "false"}) == 0;  // As in `--set guards=False`
  return true;
}

bool read(const toml::node& node, Schedule* target) {
  const toml::array* ends = node.as_array();
  if (ends == nullptr) return read(node, &target->start) && read(node, &target->end);
  return ends->size() == 2 && read((*ends)[0], &target->start) && read((*ends)[1], &target->end);
}

bool read(const toml::node& node, std::optional<double>* target) {
  target->reset();
  return node.value<std::string>() == "none" || read(node, &target->emplace());
}

template <class T>
bool read(const toml::node& node, std::vector<T>* target) {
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

std::string written(const std::optional<double>* value) { return *value ? written(&**value) : "\"none\""; }

template <class T>
std::string written(const std::vector<T>* values) {
  std::vector<std::string> items;
  for (const T& value : *values) items.push_back(written(&value));
  return '[' + join(items) + ']';
}

std::string expected(const bool*, const Range&) { return "true or false"; }
std::string expected(const Choice& choice, const Range&) {
  return text(join({choice.names.begin(), choice.names.end() - 1}), " or ", choice.names.back());
}
std::string expected(const int64_t*, const Range& range) { return "a whole number, " + range.description(); }
std::string expected(const double*, const Range& range) { return "a number, " + range.description(); }
std::string expected(const std::optional<double>*, const Range& range) {
  return "none or a number, " + range.description();
}
std::string expected(const std::vector<double>*, const Range& range) {
  return "a list of numbers, " + range.description();
}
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
    fail<InputError>(option.name, " must be ", expected(option), node.is_string() ? ", not text" : "");
  }
  option.validate();
}

/// The text without its comments, which is simple because no valid value holds a '#'. It refuses two things
/// that no setting needs and that toml++ 3.3 cannot survive: deeply dotted keys, and some letters beyond
/// ASCII.
std::string screened(std::string_view toml, const std::string& source) {
  constexpr int kMostDots = 500;
  if (constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF"; toml.starts_with(kByteOrderMark))
    toml.remove_prefix(kByteOrderMark.size());
  std::string kept;
  int line = 1, dots = 0;
  bool in_comment = false;
  for (const char c : toml) {
    in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');
    if (in_comment) continue;
    if (static_cast<unsigned char>(c) > 0x7F)
      fail<InputError>(source, ':', line, ": outside comments, settings must be plain ASCII, saved as UTF-8");
    if (c == '.' && ++dots > kMostDots)
      fail<InputError>(source, ':', line, ": too many dots; settings have no nested keys");
    if (c == '\n') ++line;
    kept += c;
  }
  return kept;
}

toml::table parse(std::string_view toml, const std::string& source) {
  try {
    return toml::parse(screened(toml, source));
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

std::string_view key_of(std::string_view assignment) {
  return trimmed(assignment.substr(0, assignment.find('=')));
}

/// Such options are read before the others, wherever they stand.
bool is_selector(std::string_view key, const std::vector<Option>& options) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::any_of(options, [&](const Option& option) {
    return option.selects && std::ranges::equal(key, option.name, {}, lower, lower);
  });
}

/// A value from a command line, as the one entry of a table. A word that is not TOML is a string.
toml::table parse_value(std::string_view value, const Option& option) {
  const char* const end = value.data() + value.size();
  if (double number = 0; value.starts_with('.') && std::from_chars(value.data(), end, number).ptr == end)
    return toml::table{{"value", number}};
  // Only a list may leave out its brackets. As a schedule, a decimal comma would be misread: 0,2 as [0, 2].
  const bool is_list = std::holds_alternative<std::vector<int64_t>*>(option.target) ||
                       std::holds_alternative<std::vector<double>*>(option.target);
  const bool is_bare_list = is_list && !value.empty() && !value.starts_with('[');
  try {
    toml::table table = parse(is_bare_list ? text("value = [", value, ']') : text("value = ", value), {});
    if (table.size() == 1) return table;
  } catch (const InputError&) {  // A bare word
  }
  return toml::table{{"value", std::string(value)}};
}

constexpr std::string_view kFromPython = "python.";

EnvironmentType find_environment(std::string_view name) {
  if (!name.starts_with(kFromPython)) return built_in_environment(name);
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '+' || c == '-';
  };
  if (!std::ranges::all_of(name, is_plain))
    fail<InputError>("an environment's name may hold only letters, digits and . _ + -");
  const auto refuse =
      [own = std::string(name.substr(kFromPython.size()))]() -> std::unique_ptr<detail::AnyEnvironment> {
    fail<InputError>("this needs the environment ", own,
                     ", which only Python can make. There, use pullback.load(folder, env).evaluate() or "
                     "pullback.resume(folder, env), where env is the function that makes it");
  };
  return {refuse};
}

/// An environment from Python shares the preset of its built-in namesake, if there is one.
std::string_view preset_for(std::string_view algorithm, std::string_view environment) {
  if (!environment.starts_with(kFromPython)) return preset(algorithm, environment);
  const std::string_view shared = preset(algorithm, environment.substr(kFromPython.size()));
  return shared.empty() ? preset(algorithm, kFromPython) : shared;
}

}  // namespace

Config::Config(const Algorithm& algorithm) : algorithm_(algorithm.name), recipe_(algorithm.defaults()) {}

Config::Config(std::string_view algorithm, std::string_view environment)
    : Config(find_named("algorithm", algorithm, algorithms())) {
  environment_ = find_environment(environment);
  environment_name_ =
      environment.starts_with(kFromPython) ? environment : built_in_environment(environment).name;
  merge(preset_for(algorithm_, environment_name_), "the preset");
  given_.clear();
  for (const Option& option : declare()) {
    if (option.selects) follow(option);
  }
}

bool Config::is_built_in() const { return !environment().starts_with(kFromPython); }

void Config::follow(const Option& selector) {
  const Choice& choice = std::get<Choice>(selector.target);
  const std::string& chosen = choice.names[*choice.index];
  auto given = given_;
  merge(preset_for(text(algorithm_, ' ', chosen), environment()), "the preset");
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
  const std::string before = written(option);
  write();
  if (!option.selects) {
    given_[option.name] = written(option);
  } else if (written(option) != before) {
    follow(option);
  }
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
      {"log_every", &log_every, "the fewest steps between rows of metrics.csv", {1}},
      {"checkpoint_seconds", &checkpoint_seconds, "time between checkpoints"},
      {"guards", &guards, "warn of gradients that stay zero, and of other signs of not learning"},
  };
  std::ranges::move(recipe_->declare(), std::back_inserter(options));
  return options;
}

void Config::merge(const std::filesystem::path& file) { merge(read_text(file), file.string()); }

void Config::merge(std::string_view toml, const std::string& source) {
  const toml::table table = parse(toml, source);
  std::vector<std::string> seen;
  for (const bool selectors : {true, false}) {
    const std::vector<Option> options = declare();
    std::vector<std::string> names;
    for (const Option& option : options) names.push_back(option.name);
    names.insert(names.end(), {"algorithm", "environment"});
    for (const auto& entry : table) {
      const toml::key& key = entry.first;
      const toml::node& node = entry.second;
      if (is_selector(key.str(), options) != selectors) continue;
      try {
        const size_t index = find_name("option", key.str(), names);
        const std::string& name = names[index];
        if (std::ranges::count(seen, name) > 0)
          fail<InputError>(name, " is set twice, in different letter cases");
        seen.push_back(name);
        if (name == "algorithm") {
          const std::string& named = find_named(name, node.value_or(""), algorithms()).name;
          if (named != algorithm_) fail<InputError>("these settings are for ", named, ", not ", algorithm_);
        } else if (name == "environment") {
          find_environment(node.value_or(""));
        } else {
          change(options[index], [&] { read(node, options[index]); });
        }
      } catch (const InputError& error) {
        fail<InputError>(source, ':', key.source().begin.line, ": ", error.what());
      }
    }
  }
}

void Config::set(std::string_view assignment) {
  const size_t sign = assignment.find('=');
  if (sign == std::string_view::npos) fail<InputError>("a setting is KEY=VALUE, but got '", assignment, '\'');
  const std::vector<Option> options = declare();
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

void set_option(const Option& option, std::string_view value) {
  try {
    read(parse_value(value, option).at("value"), option);
  } catch (const InputError& error) {
    constexpr size_t kLongestQuoted = 60;
    fail<InputError>("in '", option.name, '=', value.substr(0, kLongestQuoted), "': ", error.what());
  }
}

std::string Config::to_toml() const {
  std::string toml = text("algorithm = \"", algorithm_, "\"\nenvironment = \"", environment(), "\"\n");
  // Declaring needs write access, but nothing here writes through it.
  for (const Option& option : const_cast<Config*>(this)->declare())
    toml += text(option.name, " = ", written(option), "  # ", option.help, '\n');
  return toml;
}

std::vector<OptionText> Config::describe_options(const Algorithm& algorithm) {
  Config defaults(algorithm);
  std::vector<OptionText> described;
  for (const Option& option : defaults.declare())
    described.push_back({option.name, written(option), option.help, expected(option)});
  return described;
}

}  // namespace pullback
