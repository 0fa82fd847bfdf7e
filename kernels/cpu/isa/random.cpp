#include <cstring>

#include <pullback/kernels/cpu/isa/entry_points.h>
#include <pullback/kernels/philox.h>

namespace pullback::kernels::cpu::PULLBACK_ISA {
namespace {

template <class T>
PULLBACK_SHARED void fill_block(uint64_t key, uint64_t draw, int64_t block, T* out) {
  const RandomBlock bits = philox(key, draw, block);
  for (int lane = 0; lane < kPerBlock<T>; ++lane) out[lane] = uniform_value<T>(bits, lane);
}

template <class T>
void uniform(uint64_t key, uint64_t draw, int64_t count, void* result) {
  auto* out = static_cast<T*>(result);
  const int64_t whole = count / kPerBlock<T>, rest = count % kPerBlock<T>;
  for (int64_t block = 0; block < whole; ++block) fill_block(key, draw, block, out + block * kPerBlock<T>);
  if (rest == 0) return;
  T last[kPerBlock<T>];
  fill_block(key, draw, whole, last);
  std::memcpy(out + whole * kPerBlock<T>, last, rest * sizeof(T));
}

void permutation(uint64_t key, uint64_t draw, int64_t count, void* result) {
  auto* out = static_cast<uint32_t*>(result);
  const auto size = static_cast<uint32_t>(count);
  const Permutation order(key, draw, size);
  for (uint32_t i = 0; i < size; ++i) out[i] = order.scramble(i);
  for (uint32_t i = 0; i < size; ++i) out[i] = order.settle(out[i]);
}

}  // namespace

void random(const Random& kernel, Arguments arguments) {
  const auto* state = static_cast<const uint64_t*>(arguments[0]);
  const auto fill = kernel.kind == Random::Kind::permutation ? permutation
                    : kernel.dtype == DType::float32         ? uniform<float>
                    : kernel.dtype == DType::float64         ? uniform<double>
                                                             : uniform<int64_t>;
  fill(state[0], state[1], kernel.count, arguments[1]);
}

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
