#pragma once

#include <pullback/autodiff/explain.h>
#include <pullback/engine/compile/signature.h>
#include <pullback/engine/ops.h>

namespace pullback {

/// One of a learner's losses on real data, for `gradcheck` and `explain`.
struct Loss {
  std::string name;   ///< That of the term which training differentiates
  Variables weights;  ///< What it is differentiated by
  LossFunction
      terms;  ///< The function that training calls, with its data. It takes weights of either float type.
};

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
