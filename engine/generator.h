#pragma once

#include <string_view>

#include <pullback/engine/variable.h>

namespace pullback {

/// Random tensors. The position in the stream is a `Variable`, so a compiled function draws fresh numbers on
/// every call, and a checkpoint can hold it. Give each component of a program its own generator.
class Generator {
 public:
  /// Each `component`, such as "weights", has its own stream of a seed. Copies of a generator share one
  /// stream.
  explicit Generator(uint64_t seed, std::string component = {}, Device device = {});

  /// Starts again as if made with this seed. Plans that are already compiled follow.
  void reseed(uint64_t seed);

  /// On the open interval (0, 1).
  Tensor uniform(const Shape& shape, DType dtype = DType::float32);
  Tensor normal(const Shape& shape, DType dtype = DType::float32);
  /// int64 from 0 ... bound - 1, for a positive bound.
  Tensor integers(const Shape& shape, int64_t bound);
  /// As an int64 tensor, the bound may change between the calls of a compiled function.
  Tensor integers(const Shape& shape, const Tensor& bound);
  /// 0 ... count - 1 in random order, as int32.
  Tensor permutation(int64_t count);

  /// Two int64: the key, and the number of draws so far.
  const Variable& state() const { return state_; }

 private:
  /// The state for one draw.
  Tensor advance();

  std::string component_;
  Variable state_;
};

}  // namespace pullback
