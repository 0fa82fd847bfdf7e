// A layer from the few tiles that suit one observation or a small batch.
#include <pullback/kernels/cpu/dense.h>
#include <pullback/kernels/cpu/isa/gemm_tiles.h>

namespace pullback::kernels::cpu::PULLBACK_ISA {
namespace {

using S = Simd<float>;
using Floats = WholeWords<float>;

constexpr int kRowsTogether = 4;

template <int packs, class... Lanes>
PULLBACK_SHARED void every_row(const Block<float>& block, int64_t column, Lanes... lanes) {
  const int64_t row =
      block.rows < kRowsTogether ? 0 : tiles<Floats, kRowsTogether, packs>(block, 0, column, lanes...);
  tiles<Floats, 1, packs>(block, row, column, lanes...);
}

[[gnu::flatten]] void apply_tanh(float* values, int64_t count) { S::tanh_in_place(values, count); }

[[gnu::flatten]] void apply_exp(float* values, int64_t count) {
  for (; count >= S::kLanes; values += S::kLanes, count -= S::kLanes)
    S::store(values, S::exp(S::load(values)));
  if (count > 0) S::store(values, S::exp(S::load(values, count)), count);
}

void dense(const Dense& layer) {
  const Block<float> block{.a = layer.in,
                           .a_pitch = layer.inputs,
                           .a_step = 1,
                           .b = layer.weight,
                           .b_pitch = layer.outputs,
                           .c = layer.out,
                           .c_pitch = layer.outputs,
                           .rows = layer.rows,
                           .columns = layer.outputs,
                           .depth = layer.inputs,
                           .addend = layer.bias,
                           .finish = layer.finish};
  int64_t column = 0;
  const auto packs = [&] { return (block.columns - column) / S::kLanes; };
  // A row by itself needs a wide tile to hide the multiply-add's latency.
  if (block.rows < kRowsTogether) {
    for (; packs() >= 8; column += 8 * S::kLanes) tiles<Floats, 1, 8>(block, 0, column);
    for (; packs() >= 4; column += 4 * S::kLanes) tiles<Floats, 1, 4>(block, 0, column);
  }
  for (; packs() >= 2; column += 2 * S::kLanes) every_row<2>(block, column);
  for (; packs() == 1; column += S::kLanes) every_row<1>(block, column);
  if (column < block.columns) every_row<1>(block, column, block.columns - column);
  if (layer.finish == Gemm::Finish::tanh) apply_tanh(layer.out, layer.rows * layer.outputs);
}

}  // namespace

extern const DenseKernel kDenseKernel;
const DenseKernel kDenseKernel{PULLBACK_ISA_NAME, dense, apply_tanh, apply_exp};

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
