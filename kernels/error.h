#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace pullback {

/// The base of everything that the library throws. As itself, it is a mistake in code, such as tensors whose
/// shapes do not fit, or a failure while running.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Something that a program's user may have chosen is wrong: an option's value, a name or a file.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A value that had to be finite was infinite or NaN.
class NonFiniteError : public Error {
 public:
  using Error::Error;
};

/// The parts as `<<` prints them, whatever the locale.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

/// Throws a `Kind` whose message is the `text` of the parts.
template <class Kind = Error, class... Parts>
[[noreturn, gnu::noinline, gnu::cold]] void fail(const Parts&... parts) {
  throw Kind(text(parts...));
}

}  // namespace pullback
