#pragma once

#include <pullback/engine/frozen/graph.h>
#include <pullback/engine/named.h>

namespace pullback {

/// Traces a function of float32 tensors with these shapes. The `named` tensors that it uses keep their names,
/// and must be constants on the host. Throws `InputError` for an op that a frozen graph cannot hold.
FrozenGraph freeze(const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& function,
                   const std::vector<Shape>& inputs, const Tensors& named);

}  // namespace pullback
