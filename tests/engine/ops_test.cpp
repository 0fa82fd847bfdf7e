// Shape and type rules. The values and derivatives of every op are in runs/op_cases.cpp.
#include <cmath>

#include <pullback/engine/compile.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

Tensor floats(const Shape& shape) { return ones(shape, DType::float32, device()); }

TEST(Ops, BroadcastAsNumPyDoes) {
  EXPECT_EQ((floats({4, 3}) + floats({3})).shape(), (Shape{4, 3}));
  EXPECT_EQ((floats({4, 1}) * floats({1, 3})).shape(), (Shape{4, 3}));
  EXPECT_EQ((floats({}) < floats({2, 0})).shape(), (Shape{2, 0}));
  EXPECT_EQ((floats({1, 1}) - floats({5})).shape(), (Shape{1, 5}));
  EXPECT_EQ(matmul(floats({5, 1, 2, 3}), floats({4, 3, 6})).shape(), (Shape{5, 4, 2, 6}));
}

TEST(Ops, RefuseAColumnAgainstAVector) {
  const Tensor column = floats({4, 1}), vector = floats({4});
  EXPECT_TRUE(throws([&] { column - vector; }, {"subtract", "float32[4, 1]", "float32[4]", "squeeze"}));
  EXPECT_TRUE(throws([&] { return vector < column; }, {"less", "both be stretched"}));
  EXPECT_TRUE(throws([&] { where(column > 0, vector, 0); }, {"where", "bool[4, 1]", "float32[4]"}));
  EXPECT_TRUE(throws([&] { (column > 0) & (vector > 0); }, {"and", "both be stretched"}));
}

TEST(Ops, AShapeMismatchNamesTheOpAndBothShapes) {
  const Tensor a = floats({2, 3}), b = floats({4, 5});
  const auto names_all = [](const char* op, const std::function<void()>& f) {
    return throws(f, {op, "[2, 3]", "[4, 5]"});
  };
  EXPECT_TRUE(names_all("add", [&] { a + b; }));
  EXPECT_TRUE(names_all("where", [&] { where(a > 0, 1, b); }));
  EXPECT_TRUE(names_all("matmul", [&] { matmul(a, b); }));
  EXPECT_TRUE(names_all("concatenate", [&] { concatenate({a, b}, 0); }));
  EXPECT_TRUE(names_all("stack", [&] { stack({a, b}, 0); }));
  EXPECT_TRUE(names_all("reshape", [&] { reshape(a, b.shape()); }));
  EXPECT_TRUE(names_all("broadcast_to", [&] { broadcast_to(a, b.shape()); }));
  EXPECT_TRUE(names_all("scan", [&] { scan(a, b, Direction::forward); }));
  EXPECT_TRUE(names_all("scatter_add", [&] { scatter_add(a, cast(b, DType::int64), 0, 2); }));
  EXPECT_TRUE(throws(
      [&] {
        matmul(floats({2, 1, 1}), floats({3, 1, 1}));
      },
      {"matmul", "[2, 1, 1]", "[3, 1, 1]"}));
  EXPECT_TRUE(throws([&] { matmul(floats({}), a); }, {"matmul", "float32[]", "[2, 3]", "use * to scale"}));
  EXPECT_TRUE(throws([&] { matmul(a, floats({})); }, {"matmul", "float32[]", "[2, 3]", "use * to scale"}));
}

TEST(Ops, ARowOfMasksHasNoProbabilities) {
  const Tensor live = reals({0, -HUGE_VAL, 1, 2}, {2, 2}), dead = reals({0, 1, -HUGE_VAL, -HUGE_VAL}, {2, 2});
  auto compiled = compile([](const Tensor& x) { return softmax(x, 1); });
  EXPECT_TRUE(close(compiled(live)[0], {1, 0}));
  EXPECT_TRUE(throws<NonFiniteError>([&] { compiled(dead); }, {"softmax", "masked"}));
  EXPECT_TRUE(throws<NonFiniteError>([&] { log_softmax(dead, 1); }, {"log_softmax", "masked"}));
}

TEST(Ops, TypesNeverMix) {
  const Tensor single = floats({2}), wide = reals({1, 2}), whole = integers({1, 2});
  EXPECT_TRUE(throws([&] { return single * wide; }, {"multiply", "float32[2]", "float64[2]", "cast()"}));
  EXPECT_TRUE(throws([&] { matmul(single, wide); }, {"matmul", "float32[2]", "float64[2]"}));
  EXPECT_TRUE(throws([&] { concatenate({single, whole}, 0); }, {"concatenate", "int64[2]"}));
  EXPECT_TRUE(throws([&] { exp(whole); }, {"exp", "needs floats", "int64[2]"}));
  EXPECT_TRUE(throws([&] { whole / 2; }, {"divide", "needs floats"}));
  EXPECT_TRUE(throws([&] { (wide > 1) % (wide > 0); }, {"remainder", "needs numbers"}));
  EXPECT_TRUE(throws([&] { where(single, single, single); }, {"where", "needs bool"}));
  EXPECT_TRUE(throws([&] { take(single, wide, 0); }, {"take", "integers"}));
}

TEST(Ops, ANumberTakesTheTensorsTypeAtFullPrecisionOrIsRefused) {
  constexpr int64_t kHuge = (int64_t{1} << 62) + 1;
  EXPECT_TRUE(same_bits(reals({0}) + 0.1, reals({0.1})));
  EXPECT_EQ((floats({}) * 0.1).dtype(), DType::float32);
  EXPECT_TRUE(same_bits(integers({1}) + kHuge, integers({kHuge + 1})));
  EXPECT_TRUE(throws([] { integers({1}) * 0.5; }, {"multiply", "int64 cannot hold 0.5"}));
  EXPECT_TRUE(throws([] { cast(integers({1}), DType::int32) + kHuge; }, {"int32 cannot hold"}));
  EXPECT_TRUE(throws([] { where(floats({}) > 0, 1, 2); }, {"where", "no type"}));
}

TEST(Ops, BadAxesAndIndicesAreNamed) {
  const Tensor x = floats({2, 3});
  EXPECT_TRUE(throws([&] { sum(x, 2); }, {"sum", "[2, 3]", "no axis 2"}));
  EXPECT_TRUE(throws([&] { softmax(x, -3); }, {"softmax", "no axis -3"}));
  EXPECT_TRUE(throws([&] { mean(x, {1, -1}); }, {"mean", "repeated"}));
  EXPECT_TRUE(throws([&] { squeeze(x, 0); }, {"squeeze", "[2, 3]"}));
  EXPECT_TRUE(throws([&] { expand_dims(x, 3); }, {"expand_dims", "[2, 3]"}));
  EXPECT_TRUE(throws([&] { transpose(x, 0); }, {"transpose", "needs 2 axes"}));
  EXPECT_TRUE(throws([&] { reshape(x, {-1, -1}); }, {"reshape"}));
  EXPECT_TRUE(throws([&] { reshape(x, {4, -1}); }, {"reshape"}));
  EXPECT_TRUE(throws([&] { x[2]; }, {"index 2", "[2, 3]"}));
  EXPECT_TRUE(throws([&] { take(x, integers({0, -4}), 1); }, {"take", "index -4", "axis 1", "[2, 3]"}));
  EXPECT_TRUE(throws([&] { scatter_add(x, integers({0, 5}), 0, 5); }, {"scatter_add", "index 5"}));
}

TEST(Ops, SlicesClampAndReductionsKeepAxesOnRequest) {
  const Tensor x = reals({1, 2, 3, 4});
  EXPECT_TRUE(close(slice(x, 0, -3, 99), {2, 3, 4}));
  EXPECT_TRUE(close(slice(x, 0, 3, 1), {}));
  EXPECT_EQ(sum(floats({2, 3, 4}), {0, -1}, true).shape(), (Shape{1, 3, 1}));
  EXPECT_EQ(max(floats({2, 1, 4}), 1).shape(), (Shape{2, 4}));
  EXPECT_TRUE(identical(sum(x, std::vector<int>{}), x));
}

TEST(Ops, WorkOnIntegersAndBools) {
  const Tensor x = integers({3, INT64_MIN, 7, 7}), big = x > 3, odd = x % 2 == 1;
  EXPECT_TRUE(same_bits(min(x, 0, true), integers({INT64_MIN})));
  EXPECT_TRUE(same_bits(argmax(x, 0, true), integers({2})));
  EXPECT_TRUE(same_bits(sum(big, 0, true), integers({2})));
  EXPECT_TRUE(close(stack({big & odd, big | odd, !big, x != 7, x >= 3}, 0),
                    {0, 0, 1, 1, 1, 0, 1, 1, 1, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 1}));
  EXPECT_TRUE(close(stack({min(big), max(big)}, 0), {0, 1}));
}

TEST(Ops, NaNWinsEveryContest) {
  const Tensor x = reals({1, NAN, 5, 4, 9, 2}, {2, 3});
  EXPECT_TRUE(close(max(x, 1), {NAN, 9}));
  EXPECT_TRUE(close(min(x, 0), {1, NAN, 2}));
  EXPECT_TRUE(close(argmax(x, 0), {1, 0, 0}));
  EXPECT_TRUE(close(clip(x[0], 2, 3), {2, NAN, 3}));
}

TEST(Ops, ComposedFunctionsAreRightAtInfinity) {
  const Tensor ends = reals({-HUGE_VAL, HUGE_VAL});
  EXPECT_TRUE(close(sigmoid(ends), {0, 1}));
  EXPECT_TRUE(close(softplus(ends), {0, HUGE_VAL}));
  EXPECT_TRUE(close(logsumexp(stack({ends, ends}, 0), 0), {-HUGE_VAL, HUGE_VAL}));
  EXPECT_TRUE(close(log_softmax(reals({-HUGE_VAL, 3}), 0), {-HUGE_VAL, 0}));
}

TEST(Ops, AcceptEmptyTensorsWhereThereIsAnAnswer) {
  const Tensor none = floats({0, 3});
  EXPECT_EQ(transpose(exp(none) + floats({3})).shape(), (Shape{3, 0}));
  EXPECT_TRUE(close(sum(none, 0), {0, 0, 0}));
  EXPECT_EQ(softmax(none, 1).shape(), none.shape());
  EXPECT_TRUE(identical(matmul(none, none, {.a = true}), 0 * floats({3, 3})));
  EXPECT_TRUE(identical(concatenate({none, floats({1, 3}), none}, 0), floats({1, 3})));
  EXPECT_EQ(take(floats({2, 3}), integers({}), 0).shape(), none.shape());
  EXPECT_TRUE(throws([&] { mean(none); }, {"mean", "no elements"}));
  EXPECT_TRUE(throws([&] { argmax(none, 0); }, {"argmax", "no elements"}));
  EXPECT_TRUE(throws([&] { take(none, integers({0}), 0); }, {"take", "index 0"}));
}

TEST(Ops, TakeChecksIndicesEvenWhenTheSlicesAreEmpty) {
  EXPECT_TRUE(throws([] { take(floats({2, 0}), integers({2}), 0); }, {"take", "index 2"}));
}

TEST(CheckFinite, SaysWhereTheValueArose) {
  const auto says = [](const Tensor& x, std::string_view origin) {
    return throws<NonFiniteError>([&] { check_finite(x, "the loss"); }, {"the loss is not finite", origin});
  };
  const Tensor x = reals({1, 0}).requires_grad(), observed = reals({1, NAN}).requires_grad("observed");
  EXPECT_NO_THROW(check_finite(where(x > 0, log(x), 0), "the loss"));
  EXPECT_TRUE(says(sum(2 / x), "infinity first arises in divide(2, 0), float64[2] at [1]"));
  EXPECT_TRUE(says(sum(x * log(x)), "NaN first arises in multiply(0, -inf)"));
  EXPECT_TRUE(says(where(x > 0, log(x - 0.5), sqrt(x - 1)), "sqrt(-1)"));
  EXPECT_TRUE(says(sum(x * observed), "already in 'observed', float64[2] at [1]"));
  EXPECT_TRUE(says(log(reals({-1})), "came out of log"));
}

}  // namespace
}  // namespace pullback::test
