#include <thread>

#include <pullback/engine/support/names.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

TEST(Shape, RefusesWhatNoTensorCouldBe) {
  EXPECT_TRUE(throws([] { Shape{1, 1, 1, 1, 1, 1, 1, 1, 1}; }, {"at most 8 axes"}));
  EXPECT_TRUE(throws([] { Shape{2, -2}; }, {"negative"}));
  EXPECT_TRUE(throws([] { zeros({-1}, DType::float32, device()); }, {"negative"}));
  EXPECT_TRUE(throws([] { Shape{int64_t{1} << 32, 0, int64_t{1} << 32}; }, {"2^40"}));
}

TEST(Tensor, KeepsItsValuesAndType) {
  const Tensor x = tensor<int32_t>({1, 2, 3, 4, 5, 6}, {2, 3}, device());
  EXPECT_EQ(describe(x), "int32[2, 3]");
  EXPECT_EQ(x[-1].to_vector<int32_t>(), (std::vector{4, 5, 6}));
  EXPECT_EQ(x[0][2].item(), 3);
  EXPECT_EQ((x[0] > 1).to_vector<bool>(), (std::vector{false, true, true}));
  EXPECT_EQ(describe(tensor(2.0F, device())), "float32[]");
}

TEST(Tensor, MisuseIsExplained) {
  EXPECT_TRUE(throws([] { reals({1, 2, 3}, {2, 2}); }, {"3 values", "[2, 2]"}));
  EXPECT_TRUE(throws([] { reals({1, 2}).item(); }, {"item", "float64[2]"}));
  EXPECT_TRUE(throws([] { reals({1}).to_vector<float>(); }, {"float64[1]", "as float32"}));
  EXPECT_TRUE(throws([] { static_cast<void>(integers({1}).requires_grad()); }, {"only floats"}));
  EXPECT_TRUE(throws([] { Tensor() + 1; }, {"empty"}));
}

TEST(Tensor, PrintsItsElementsAndElidesLongAxes) {
  EXPECT_EQ(text(reals({2.5}, {})), "2.5");
  EXPECT_EQ(text(reals({1, 2, 3, 4.5}, {2, 2})), "[[1, 2],\n [3, 4.5]] float64[2, 2]");
  EXPECT_EQ(text(integers({0, 1}) > 0), "[false, true] bool[2]");
  EXPECT_EQ(text(arange(1000, DType::int32, device())), "[0, 1, 2, ..., 997, 998, 999] int32[1000]");
  EXPECT_EQ(text(reals({}, {0, 3})), "[] float64[0, 3]");
  EXPECT_EQ(text(Tensor()), "(empty tensor)");
}

TEST(Tensor, OnlyFloatsFromTrackedInputsAreTracked) {
  const Tensor constant = reals({1}), x = constant.requires_grad();
  EXPECT_FALSE((constant * 2).tracked());
  EXPECT_TRUE((constant * x).tracked());
  EXPECT_FALSE(cast(x > 0, DType::float64).tracked());
  EXPECT_FALSE(stop_gradient(x).tracked());
}

TEST(NoGrad, NestsAndBelongsToOneThread) {
  const Tensor x = reals({1}).requires_grad();
  {
    const NoGrad off;
    {
      const NoGrad on(false);
      EXPECT_TRUE((x * x).tracked());
    }
    EXPECT_FALSE((x * x).tracked());
    std::thread([] { EXPECT_FALSE(NoGrad::active()); }).join();
  }
  EXPECT_TRUE((x * x).tracked());
}

TEST(Names, AnUnknownOneIsAnsweredWithTheNearest) {
  const std::vector<std::string> choices{"CartPole-v1", "Pendulum-v1"};
  EXPECT_EQ(find_name("environment", "pendulum-V1", choices), 1);
  EXPECT_TRUE(throws<InputError>([&] { find_name("environment", "pendlum", choices); },
                                 {"unknown environment 'pendlum'; did you mean 'Pendulum-v1'?"}));
  for (const char* far : {"Hopper-v5", "MountainCar", "a", "dulu"})
    EXPECT_EQ(unknown_name("environment", far, choices),
              text("unknown environment '", far, "'. The choices are CartPole-v1, Pendulum-v1."));
}

}  // namespace
}  // namespace pullback::test
