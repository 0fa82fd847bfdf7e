#include <memory>

// toml++ 3.3 asserts things about its input that a malformed file makes false, just before it reports the
// error.
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

#include <pullback/engine/os/os.h>
#include <pullback/engine/support/names.h>
#include <pullback/runs/config/option_text.h>

namespace pullback {
namespace {

// How each type of option is read from TOML, and described.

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

void read(const toml::node& node, const Option& option) {
  if (!std::visit([&](const auto& target) { return read(node, target); }, option.target)) {
    fail<InputError>(option.name, " must be ", allowed_text(option), node.is_string() ? ", not text" : "");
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

/// A value from a command line, as the one entry of a table. A word that is not TOML is a string.
toml::table parse_value(std::string_view value, const Option& option) {
  if (const auto number = os::parse_double(std::string(value)); number && value.starts_with('.'))
    return toml::table{{"value", *number}};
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

std::string on_one_line(const toml::node& node) {  // NOLINT(misc-no-recursion)
  if (const toml::array* list = node.as_array()) {
    std::vector<std::string> items;
    for (const toml::node& item : *list) items.push_back(on_one_line(item));
    return '[' + join(items) + ']';
  }
  double number = node.value_or(0.0);
  if (node.is_floating_point() && std::isfinite(number)) return value_text({{}, &number, {}});
  std::ostringstream out;
  out << toml::toml_formatter(node, toml::format_flags::none);
  return out.str();
}

template <class T>
std::function<void()> way_back(T* target) {
  return [target, before = *target] { *target = before; };
}
std::function<void()> way_back(const Choice& choice) { return way_back(choice.index); }

}  // namespace

std::string allowed_text(const Option& option) {
  return std::visit([&](const auto& target) { return expected(target, option.range); }, option.target);
}

void set_option(const Option& option, std::string_view value) {
  const std::function<void()> undo =
      std::visit([](const auto& target) { return way_back(target); }, option.target);
  try {
    read(parse_value(value, option).at("value"), option);
  } catch (const InputError& error) {
    undo();
    constexpr size_t kLongestQuoted = 60;
    fail<InputError>("in '", option.name, '=', value.substr(0, kLongestQuoted), "': ", error.what());
  }
}

std::vector<TomlEntry> parse_entries(std::string_view toml, const std::string& source) {
  const auto table = std::make_shared<const toml::table>(parse(toml, source));
  std::vector<TomlEntry> entries;
  for (const auto& entry : *table) {
    const toml::node* const node = &entry.second;
    entries.push_back({std::string(entry.first.str()), entry.first.source().begin.line,
                       node->is_table() ? "" : on_one_line(*node), node->value<std::string>(),
                       [table, node](const Option& option) { read(*node, option); }});
  }
  return entries;
}

}  // namespace pullback
