#include <pullback/kernels/error.h>
#include <pullback/nn/activations.h>

namespace pullback {

Tensor activate(Activation activation, const Tensor& x) {
  switch (activation) {
#define PULLBACK_ROW(name, formula) \
  case Activation::name: return formula;
    PULLBACK_ACTIVATIONS(PULLBACK_ROW)
#undef PULLBACK_ROW
  }
  fail("there is no activation with the number ", static_cast<int>(activation));
}

}  // namespace pullback
