#pragma once

#include <pullback/engine/rng.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/tests/kernels/reference.h>
#include <pullback/tests/support/expect.h>

// Runs kernels through the `Backend` seam, on the device under test.
namespace pullback::test {

inline constexpr DType kFloatTypes[] = {DType::float32, DType::float64};
inline constexpr DType kAllTypes[] = {DType::float32, DType::float64, DType::int32, DType::int64,
                                      DType::boolean};

/// Launches a kernel, and reads every array back. Each is poorly aligned and lies between sentinels, which
/// read as NaN and must survive. `order` says which array each argument is, if they are not simply one each.
bool launch(const kernels::Kernel& kernel, Arrays& arrays, const std::vector<int>& order = {});

/// Zeros must have the same sign, and any NaN matches any other.
testing::AssertionResult within_ulps(const Array& actual, const Array& expected, double ulps);

/// The launch must end as the reference does, with the same outputs and unchanged inputs.
testing::AssertionResult matches_reference(const kernels::Kernel& kernel, const Arrays& arrays,
                                           double ulps = 0);

/// Seeded data.
class Sampler : public Rng {
 public:
  explicit Sampler(std::string_view name) : Rng(stream_key(0, name)) {}

  bool coin() { return integer(2) == 0; }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[integer(std::ssize(choices))];
  }

  /// Whole numbers from `low` to `high`. Sums of small ones are exact in any order.
  Array whole(DType dtype, int64_t count, int64_t low = -3, int64_t high = 3);
  Array between(DType dtype, int64_t count, double low, double high);
  /// Ordinary values mixed with the type's extremes: infinities, NaN, denormals and both zeros.
  Array awkward(DType dtype, int64_t count);
};

/// The values that `awkward` mixes in.
std::vector<Wide> extremes(DType dtype);
/// An output before the launch, holding a value that no test expects.
Array unwritten(DType dtype, int64_t count);

}  // namespace pullback::test
