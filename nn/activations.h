#pragma once

#include <pullback/engine/ops.h>

// A row here is all that an activation needs: it then trains, saves and exports in every algorithm.
#define PULLBACK_ACTIVATIONS(X)                        \
  X(relu, relu(x))                                     \
  X(tanh, tanh(x))                                     \
  X(elu, where(x > 0, x, exp(where(x > 0, 0, x)) - 1)) \
  X(silu, x* sigmoid(x))

namespace pullback {

/// What follows each hidden layer.
enum class Activation : std::uint8_t {
#define PULLBACK_ROW(name, formula) name,
  PULLBACK_ACTIVATIONS(PULLBACK_ROW)
#undef PULLBACK_ROW
};

#define PULLBACK_ROW(name, formula) #name,
inline constexpr const char* kActivationNames[] = {PULLBACK_ACTIVATIONS(PULLBACK_ROW)};
#undef PULLBACK_ROW

constexpr const char* name_of(Activation activation) {
  return kActivationNames[static_cast<int>(activation)];
}

Tensor activate(Activation activation, const Tensor& x);

}  // namespace pullback
