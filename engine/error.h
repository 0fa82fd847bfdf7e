#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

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

}  // namespace pullback
