#include <pullback/algos/loss.h>

namespace pullback {

Tensors frozen(const Variables& variables) {
  return variables.map([](const std::string&, const Variable& variable) { return stop_gradient(variable); });
}

}  // namespace pullback
