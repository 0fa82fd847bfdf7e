#include <limits>
#include <numbers>

#include <pullback/engine/generator.h>
#include <pullback/engine/ops/rules.h>
#include <pullback/engine/rng.h>
#include <pullback/engine/support/stream_key.h>

namespace pullback {
namespace {

Tensor initial_state(uint64_t seed, std::string_view component, Device device) {
  return tensor<int64_t>({static_cast<int64_t>(stream_key(seed, component)), 0}, {2}, device);
}

}  // namespace

Generator::Generator(uint64_t seed, std::string component, Device device)
    : component_(std::move(component)), state_(initial_state(seed, component_, device), "generator") {}

void Generator::reseed(uint64_t seed) { state_.assign(initial_state(seed, component_, state_.device())); }

Tensor Generator::advance() {
  Tensor state = state_;
  state_.assign(state + tensor<int64_t>({0, 1}, {2}, state.device()));
  return state;
}

Tensor Generator::uniform(const Shape& shape, DType dtype) {
  if (!is_float(dtype)) fail("Generator: uniform and normal numbers are floats, not ", dtype);
  return apply({Op::uniform, rules::require_sized("Generator", shape), dtype, {advance()}});
}

Tensor Generator::normal(const Shape& shape, DType dtype) {
  const Tensor radius = sqrt(-2 * log(uniform(shape, dtype)));  // Box and Muller's transform
  return radius * cos(2 * std::numbers::pi * uniform(shape, dtype));
}

Tensor Generator::integers(const Shape& shape, int64_t bound) {
  if (bound < 1) fail("Generator: the bound must be at least 1, but is ", bound);
  return integers(shape, tensor(bound, state_.device()));
}

Tensor Generator::integers(const Shape& shape, const Tensor& bound) {
  if (bound.dtype() != DType::int64 || rules::broadcast(shape, bound.shape()) != shape) {
    fail("Generator: the bound must be int64 and stretch to ", shape, ", but is ", describe(bound));
  }
  return apply({Op::uniform, rules::require_sized("Generator", shape), DType::int64, {advance()}}) % bound;
}

Tensor Generator::permutation(int64_t count) {
  if (count < 0 || count > std::numeric_limits<int32_t>::max()) {
    fail("permutation: the count must be from 0 to 2^31 - 1, but is ", count);
  }
  return apply({Op::permutation, {count}, DType::int32, {advance()}});
}

}  // namespace pullback
