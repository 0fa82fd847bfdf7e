#pragma once

#include <functional>

#include <pullback/engine/tensor.h>
#include <pullback/runs/inspect.h>

namespace pullback {

/// A function at a point where it is smooth, with its value there as mathematics or the C library gives it.
struct OpCase {
  using Function = std::function<Tensor(const std::vector<Tensor>&)>;

  std::string name;  ///< The op or function, then perhaps a space and what is special about this row
  Function function;
  std::vector<Tensor> inputs;
  std::vector<double> expected;

  std::string subject() const { return name.substr(0, name.find(' ')); }
};

/// At least one row for each primitive and each composed function. `pullback gradcheck` and the tests run
/// them.
std::vector<OpCase> op_cases(Device device);

/// Checks every primitive and composed function, eager and compiled.
std::vector<CheckedCase> gradcheck_ops(int order, Device device = {});

}  // namespace pullback
