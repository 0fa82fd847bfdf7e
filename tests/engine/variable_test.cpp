#include <pullback/engine/named.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

TEST(Variable, WritesChangeNeitherSnapshotsNorTheInitialTensor) {
  const Tensor initial = reals({1, 2});
  const Variable v(initial), alias = v;  // NOLINT(performance-unnecessary-copy-initialization)
  const Tensor first = v;
  EXPECT_EQ(v.read().handle(), first.handle());
  v.assign(reals({3, 4}));
  const Tensor second = v;
  v.write_rows(integers({0}), reals({9}));
  EXPECT_TRUE(close(concatenate({initial, first, second, alias}, 0), {1, 2, 1, 2, 3, 4, 9, 4}));
}

TEST(Variable, OnlyAParameterIsTrackedAndNeitherKeepsAHistory) {
  const Variable constant(reals({1})), weight = Variable::parameter(reals({1}));
  constant.assign(weight * 2);
  EXPECT_FALSE(constant.read().tracked());
  EXPECT_TRUE(weight.read().tracked());
  EXPECT_FALSE(weight.read_rows(integers({0})).tracked());
  EXPECT_TRUE(throws([] { Variable::parameter(integers({1})); }, {"needs floats"}));
}

TEST(Variable, ReadsAndWritesRows) {
  const Variable store(reals({1, 2, 3, 4, 5, 6}, {3, 2}));
  const Tensor earlier = store.read_rows(integers({-1, 0}));
  store.write_rows(integers({2, 2}), reals({7, 8, 9, 10}, {2, 2}));
  store.write_rows(integers({0})[0], reals({0, -1}));
  EXPECT_TRUE(close(earlier, {5, 6, 1, 2}));
  EXPECT_TRUE(close(store, {0, -1, 3, 4, 9, 10}));
  EXPECT_TRUE(throws([&] { store.write_rows(integers({3}), reals({0, 0}, {1, 2})); }, {"index 3", "[3, 2]"}));
  EXPECT_TRUE(throws(
      [&] {
        store.write_rows(integers({0}), reals({0, 0}));
      },
      {"write_rows", "must be [1, 2]"}));
}

TEST(Variable, IsReadAndWrittenInBlocksOfRows) {
  const Variable store(reals({1, 2, 3, 4, 5, 6}));
  store.write_block(integers({2})[0], reals({7, 8}));
  EXPECT_TRUE(close(store.read_block(integers({1})[0], 3), {4, 7, 8}));
  EXPECT_TRUE(throws([&] { store.read_block(integers({0})[0], 4); }, {"blocks of 4 rows"}));
  EXPECT_TRUE(throws([&] { store.write_block(integers({3})[0], reals({7, 8})); }, {"index 3"}));
}

TEST(Variable, RefusesAValueOfAnotherShapeOrType) {
  const Variable v(reals({1, 2}), "bias");
  EXPECT_TRUE(throws([&] { v.assign(reals({1})); }, {"'bias'", "float64[2]", "float64[1]"}));
  EXPECT_TRUE(throws([&] { v.assign(integers({1, 2})); }, {"'bias'", "int64[2]"}));
}

TEST(Variables, AreAssignedAllOrNotAtAll) {
  const Variables w = variables({{"a", reals({1})}, {"b", reals({2})}});
  EXPECT_TRUE(throws(
      [&] {
        assign(w, {{"a", reals({5})}, {"c", reals({6})}});
      },
      {"given for b", "no place for c"}));
  EXPECT_TRUE(throws([&] { assign(w, {{"a", reals({5})}, {"b", reals({6, 7})}}); }, {"'b'", "float64[2]"}));
  assign(w, {{"a", w["b"]}, {"b", w["a"]}});
  EXPECT_TRUE(close(concatenate({w["a"], w["b"]}, 0), {2, 1}));
}

TEST(Variables, AreBlendedAllOrNotAtAll) {
  const Variables targets = variables({{"a", reals({0})}, {"b", reals({0, 0, 0, 0}, {2, 2})}});
  const Tensors stretched{{"a", reals({8})}, {"b", reals({4, 4})}};
  EXPECT_TRUE(throws([&] { blend(targets, stretched, 0.25); }, {"blend", "'b'", "[2, 2]", "float64[2]"}));
  EXPECT_EQ(targets["a"].item(), 0);
}

TEST(Named, UnflattensOnlyAVectorOfTheRightLength) {
  const Tensors like{{"a", reals({0})}, {"b", reals({0, 0}, {2, 1})}};
  EXPECT_TRUE(identical(unflatten(reals({1, 2, 3}), like)["b"], reals({2, 3}, {2, 1})));
  for (const Tensor& flat : {reals({1, 2}), reals({1, 2, 3, 4}), reals({1, 2, 3}, {3, 1})})
    EXPECT_TRUE(throws([&] { unflatten(flat, like); }, {"unflatten: 3 elements", text(flat.shape())}));
}

TEST(Named, SelectsByPrefixAndRefusesUnknownOrRepeatedNames) {
  Named<int> sizes{{"critic.0", 1}};
  sizes.add_all({{"0", 2}, {"1", 3}}, "actor.");
  EXPECT_EQ(sizes.starting_with("actor.").names(), (std::vector<std::string>{"actor.0", "actor.1"}));
  EXPECT_EQ(sizes.under("actor.")["1"], 3);
  EXPECT_TRUE(throws([&] { sizes["critc.0"]; }, {"did you mean 'critic.0'"}));
  EXPECT_TRUE(throws([&] { sizes.add("actor.0", 4); }, {"two entries", "'actor.0'"}));
}

}  // namespace
}  // namespace pullback::test
