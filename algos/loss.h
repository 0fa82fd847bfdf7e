#pragma once

#include <algorithm>

#include <pullback/autodiff/explain.h>
#include <pullback/engine/compile/signature.h>
#include <pullback/engine/ops.h>

namespace pullback {

/// One of a learner's losses on real data, for `gradcheck` and `explain`.
struct Loss {
  /// For each network with memory, or a simulator, the norm of its gradient by the input of 0 steps earlier,
  /// of 1 and so on.
  using ThroughTime = std::map<std::string, std::vector<double>>;

  std::string name;   ///< That of the term which training differentiates
  Variables weights;  ///< What it is differentiated by
  LossFunction
      terms;  ///< The function that training calls, with its data. It takes weights of either float type.
  ThroughTime through_time{};
  std::vector<Explanation::Finding> findings{};  ///< What its learner knows, beyond what `explain` can find
};

/// Inspecting keeps every value, and every run's report does it, so a loss has at most so many rows.
inline int64_t rows_to_inspect(int64_t inputs) { return std::clamp<int64_t>((1 << 18) / inputs, 4, 256); }

/// Casts the floats in `data`, which is anything that `compile` takes, to the type of the weights.
template <class Data>
Data in_type_of(const Tensors& weights, Data data) {
  const DType dtype = weights.begin()->second.dtype();
  detail::for_each_tensor(data, [&](Tensor& x) { x = is_float(x.dtype()) ? cast(x, dtype) : x; });
  return data;
}

/// The variables' present values, which stay constants when the variables change.
Tensors frozen(const Variables& variables);

/// Calls `f`, and then gives the variables their old values back, even if it throws.
template <class F>
auto without_changing(const Variables& state, F f) {
  const Tensors before = state;
  try {
    auto result = f();
    assign(state, before);
    return result;
  } catch (...) {
    assign(state, before);
    throw;
  }
}

}  // namespace pullback
