#include <pullback/algos/ppo/shuffler.h>
#include <pullback/engine/ops.h>

namespace pullback::detail {

Shuffler::Shuffler(int64_t rows, uint64_t seed, Device device)
    : generator_(seed, "shuffle", device),
      order_(zeros({rows}, DType::int32, device), "order"),
      position_(zeros({}, DType::int32, device), "position") {}

void Shuffler::begin_epoch() {
  order_.assign(generator_.permutation(order_.shape()[0]));
  position_.assign(zeros_like(position_));
}

Tensor Shuffler::next_rows(int64_t count) {
  Tensor rows = order_.read_rows(position_ + arange(count, DType::int32, order_.device()));
  position_.assign(position_ + count);
  return rows;
}

}  // namespace pullback::detail
