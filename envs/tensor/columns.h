#pragma once

#include <array>

#include <pullback/engine/ops.h>

namespace pullback {

/// So many columns of a matrix, from this one on. Arithmetic on those fuses into a few passes.
template <size_t kCount>
std::array<Tensor, kCount> columns(const Tensor& rows, int64_t first = 0) {
  std::array<Tensor, kCount> all;
  for (Tensor& column : all) {
    column = squeeze(slice(rows, 1, first, first + 1), 1);
    ++first;
  }
  return all;
}

}  // namespace pullback
