#pragma once

#include <pullback/tests/autodiff/checker.h>

namespace pullback::test {

/// A function at a point where it is smooth, with its value there as mathematics or the C library gives it.
struct Case {
  std::string
      name;  ///< The op or function under test, then perhaps a space and what is special about this row
  Problem problem;
  std::vector<double> expected;

  std::string subject() const { return name.substr(0, name.find(' ')); }
};

/// At least one row for each primitive and each composed function.
std::vector<Case> op_cases(Device device);

}  // namespace pullback::test
