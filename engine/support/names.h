#pragma once

#include <string_view>
#include <vector>

#include <pullback/kernels/error.h>

// Lists of names in messages, and looking one up among them.
namespace pullback {

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// "unknown option 'gama'; did you mean 'gamma'?", with all the choices if they are few.
std::string unknown_name(std::string_view kind, std::string_view name,
                         const std::vector<std::string>& choices);

/// The position of `name` among the choices, in any letter case. Throws `InputError` if it has none.
size_t find_name(std::string_view kind, std::string_view name, const std::vector<std::string>& choices);

/// The same for things that have a `name`.
template <class Range>
auto& find_named(std::string_view kind, std::string_view name, Range& items) {
  std::vector<std::string> names;
  for (const auto& item : items) names.emplace_back(item.name);
  return items[find_name(kind, name, names)];
}

}  // namespace pullback
