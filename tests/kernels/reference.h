#pragma once

#include <pullback/kernels/kernel.h>

namespace pullback::test {

/// Holds any element of any type exactly.
using Wide = long double;

struct Array {
  DType dtype;
  std::vector<Wide> values;
};
/// A launch's arguments: inputs, then outputs.
using Arrays = std::vector<Array>;

/// `value` as a cast to `dtype` leaves it.
Wide rounded(DType dtype, Wide value);

/// What a kernel means, in plain loops that share no formula with any back end. Returns false if it fails.
bool run_reference(const kernels::Kernel& kernel, Arrays& arrays);

}  // namespace pullback::test
