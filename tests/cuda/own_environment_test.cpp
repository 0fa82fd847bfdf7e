// A user's environment, compiled as nvcc would compile it.
#include <emulator.h>

#include <pullback/envs/on_device.cuh>
#include <pullback/pullback.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

/// It has no default constructor, numbers its choices from -1, and can be told to misbehave in a fused
/// kernel.
struct Slider {
  explicit Slider(bool planted) : is_planted(planted) {}

  static Spec spec() { return {Box(1), Discrete(3, -1), 6}; }
  PULLBACK_SHARED void reset(Rng& rng, Out observation) {
    observation[0] = place = static_cast<float>(rng.uniform(-3, 3));
  }
  PULLBACK_SHARED Step step(In action, Rng&, Out observation) {
    const auto distance =
        reinterpret_cast<uintptr_t>(observation.begin()) - reinterpret_cast<uintptr_t>(cuda::dynamic_shared);
    observation[0] = place += is_planted && distance < 1 << 18 ? 100 : action[0];
    return {-std::abs(place), place > 4};
  }

  bool is_planted;
  float place = 0;
};

Envs sliders(Device where, bool is_planted = false) {
  return environment_on_device([=] { return Slider(is_planted); }).make(40, {.seed = 1, .device = where});
}

TEST(OwnEnvironment, CollectsARolloutInAFewLaunchesAndLearnsWhatItDoesOnTheCpu) {
  const auto learned = [](Device where) {
    Envs batch = sliders(where);
    EXPECT_EQ(batch.is_resident(), !where.is_host());
    Ppo ppo(batch.spec(), {.hidden = {8}, .rollout = 16, .epochs = 1, .batch = 640, .device = where});
    Collector collector(batch, ppo);
    for (int iteration = 0; iteration < 2; ++iteration) {
      const int64_t before = emulator::counters().launches_run;
      EXPECT_TRUE(collector.collect().is_ready);
      EXPECT_TRUE(iteration == 0 || emulator::counters().launches_run - before <= 3);
      ppo.update();
      where.pipeline([] {});
    }
    return flatten(frozen(ppo.weights()));
  };
  EXPECT_TRUE(all_close(learned(device()), learned(Device::cpu()), 1e-4));
  EXPECT_TRUE(throws(
      [] {
        sliders(device()).step(full({40, 1}, 2, DType::float32, device()));
      },
      {"invalid action"}));
}

TEST(OwnEnvironment, TwoBatchesInOneLoopEachKeepTheirOwnCode) {
  Envs own = sliders(device()), other = built_in_environment("Pendulum-v1").make(40, {.device = device()});
  const Tensor actions = zeros({40, 1}, DType::float32, device());
  compile([&] { own.step(actions), other.step(actions); }).repeat(13);
  EXPECT_EQ(own.take_episodes().count, 2 * 40);
  EXPECT_EQ(other.take_episodes().count, 0);
}

TEST(OwnEnvironment, ObeysItsMaskOnTheDevice) {
  struct OnlyLeft : Slider {
    PULLBACK_SHARED void action_masks(Out allowed) const { allowed[0] = 1, allowed[1] = allowed[2] = 0; }
  };
  Envs batch = environment_on_device([] { return OnlyLeft{Slider(false)}; }).make(8, {.device = device()});
  const Tensor first = slice(batch.observations(), 1, 0, 1);
  Ppo ppo(batch.spec(), {.hidden = {8}, .memory = 4, .rollout = 5, .device = device()});
  Collector(batch, ppo).collect();
  EXPECT_TRUE(all_close(slice(batch.observations(), 1, 0, 1), first - 5, 1e-5));
}

TEST(OwnEnvironment, AFusedKernelThatGoesWrongIsNoticedAndLeftOut) {
  Envs there = sliders(device(), /*is_planted=*/true), here = sliders(Device::cpu());
  const Variable seen(zeros({40, 1}, DType::float32, device()), "seen");
  const Tensor actions = ones({40, 1}, DType::float32, device());
  compile([&] { seen.assign(there.step(actions).next_observations); }, {.name = "planted"}).repeat(3);
  for (int step = 0; step < 2; ++step) here.step(actions.to({}));
  EXPECT_TRUE(all_close(seen, here.step(actions.to({})).next_observations, 1e-6));
  ASSERT_FALSE(device().warnings().empty());
  EXPECT_NE(device().warnings().back().find("planted uses plain kernels"), std::string::npos);
}

}  // namespace
}  // namespace pullback::test
