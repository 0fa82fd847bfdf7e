#include <pullback/autodiff/cotangent.h>
#include <pullback/autodiff/rules.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>

namespace pullback {
namespace {

/// Up to this many pieces, or for pieces larger than this share of the whole, padding costs little.
constexpr size_t kFewPieces = 4;

}  // namespace

void Cotangent::add(const Tensor& share) { sum_ = sum_.defined() ? sum_ + share : share; }

bool Cotangent::keep_piece(const Tensor& output, const Tensor& cotangent) {
  const Node& node = output.node();
  if (node.op != Op::slice && node.op != Op::take) return false;
  if (output.count() * int64_t{kFewPieces} >= node.inputs[0].count()) return false;
  pieces_[node.attributes.axis].push_back({&output, cotangent});
  return true;
}

const Tensor& Cotangent::total() {
  for (const auto& [axis, pieces] : pieces_) add_pieces(axis, pieces);
  pieces_.clear();
  return sum_;
}

void Cotangent::add_pieces(int axis, const std::vector<Piece>& pieces) {
  if (pieces.size() <= kFewPieces) {
    for (const auto& [output, cotangent] : pieces) add(VectorJacobianRule(*output, cotangent).for_input(0));
    return;
  }
  const Shape& whole = pieces[0].output->node().inputs[0].shape();
  std::vector<Tensor> slices, positions;
  for (const auto& [output, cotangent] : pieces) {
    const Node& node = output->node();
    const Tensor indices = node.op == Op::take
                               ? cast(node.inputs[1], DType::int64)
                               : arange(node.shape[axis], DType::int64, node.device) + node.attributes.start;
    positions.push_back(reshape(indices, {indices.count()}));
    slices.push_back(reshape(cotangent, whole.with(axis, indices.count())));
  }
  add(scatter_add(concatenate(slices, axis), concatenate(positions, 0), axis, whole[axis]));
}

}  // namespace pullback
