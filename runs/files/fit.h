#pragma once

#include <pullback/algos/learner.h>
#include <pullback/engine/files/tensor_reader.h>

namespace pullback {

/// Throws if the weights behind a file's policy would mean something else to this learner, even with the
/// right shapes.
void require_fit(const TensorReader& file, const Policy& stored, const Learner& learner);

}  // namespace pullback
