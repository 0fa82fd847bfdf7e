#pragma once

#include <pullback/algos/encoder.h>
#include <pullback/nn/network.h>

namespace pullback {

/// Takes the encoder's inputs, puts each image through convolutions with ReLU that suit its size, and passes
/// the rest on. Its weights' names begin with "<name>.image". Without images it is the identity.
Network convolutions(const std::string& name, const Encoder& encoder);

}  // namespace pullback
