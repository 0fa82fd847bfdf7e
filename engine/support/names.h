#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <pullback/kernels/error.h>

// Lists of names in messages, and looking one up among them.
namespace pullback {

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// "unknown option 'gama'; did you mean 'gamma'?", with all the choices if they are few.
std::string unknown_name(std::string_view kind, std::string_view name,
                         const std::vector<std::string>& choices);

bool same_but_for_case(std::string_view a, std::string_view b);

/// The position of `name` among the choices, in any letter case. Throws `InputError` if it has none.
size_t find_name(std::string_view kind, std::string_view name, const std::vector<std::string>& choices);

/// The same for things that have a `name`.
template <class Range>
auto& find_named(std::string_view kind, std::string_view name, Range& items) {
  std::vector<std::string> names;
  for (const auto& item : items) names.emplace_back(item.name);
  return items[find_name(kind, name, names)];
}

/// The same for an enum's values, whose names are in their order.
template <class Enum>
Enum find_value(std::string_view kind, std::string_view name, std::span<const char* const> names) {
  return static_cast<Enum>(find_name(kind, name, {names.begin(), names.end()}));
}

/// Throws `InputError` unless it is letters, digits and . _ + - alone, which are safe in a path and in a
/// config file.
void require_plain_name(std::string_view kind, std::string_view name);

/// The same, and that none of these things has it.
template <class Range>
void require_new_name(std::string_view kind, std::string_view name, const Range& items) {
  require_plain_name(kind, name);
  for (const auto& item : items) {
    if (same_but_for_case(item.name, name))
      fail<InputError>("there is already an ", kind, " named ", item.name);
  }
}

}  // namespace pullback
