#pragma once

#include <map>

#include <pullback/engine/tensor.h>

namespace pullback {

/// Adds up what flows back to one tensor.
class Cotangent {
 public:
  void add(const Tensor& share);

  /// If `output` is a small slice of the tensor, or takes a few of its rows, this keeps that output's
  /// cotangent for later and returns true. Padding each to full size would make a loop over x[t] quadratic.
  bool keep_piece(const Tensor& output, const Tensor& cotangent);

  /// Is empty if nothing was added.
  const Tensor& total();

 private:
  struct Piece {
    const Tensor* output;
    Tensor cotangent;
  };

  void add_pieces(int axis, const std::vector<Piece>& pieces);

  Tensor sum_;
  std::map<int, std::vector<Piece>> pieces_;  ///< By axis
};

}  // namespace pullback
