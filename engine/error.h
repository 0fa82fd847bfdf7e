#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace pullback {

/// The base of everything that the library throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option, a name or a file is wrong.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A value that had to be finite was infinite or NaN.
class NonFiniteError : public Error {
 public:
  using Error::Error;
};

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

template <class Kind = Error, class... Parts>
[[noreturn]] __attribute__((noinline, cold)) void fail(const Parts&... parts) {
  throw Kind(text(parts...));
}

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
