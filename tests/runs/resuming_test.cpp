#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/engine/rng.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/envs/frame.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/score_record.h>
#include <pullback/runs/train.h>
#include <pullback/tests/runs/random_policy.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Resuming = InScratchFolder;
namespace fs = std::filesystem;

class Walk {
 public:
  explicit Walk(double stride = 1) : stride_(stride) {}

  static Spec spec() { return {.observation = Box(1), .action = Box(1, -1, 1), .max_steps = 7}; }
  void reset(Rng& rng, Out observation) {
    observation[0] = static_cast<float>(position_ = rng.uniform(-5, 5));
  }
  Step step(In action, Rng& rng, Out observation) {
    has_moved_ = true;
    observation[0] = static_cast<float>(position_ += stride_ * action[0] + rng.uniform(-0.1, 0.1));
    return {.reward = -std::abs(position_)};
  }
  void draw(Frame& frame) const { frame.circle({position_, 0}, has_moved_ ? 1 : 2); }

 private:
  bool has_moved_ = true;  // Padding follows it.
  double stride_, position_ = 0;
};

template <class Make>
Progress sit(Make make, const char* out, int64_t steps, PpoOptions options = {}, uint64_t envs_seed = 0) {
  Envs batch = envs(make, 2, {.seed = envs_seed});
  options.hidden = {4};
  options.rollout = 16;
  Ppo ppo(batch.spec(), options);
  return train(ppo, batch, {.steps = steps, .out = out, .resume = true, .log_every = 1});
}

Walk walk() { return Walk(); }

TEST_F(Resuming, IsExactForAPlainEnvironmentThatAsksForNothing) {
  sit(walk, "unbroken", 96);
  sit(walk, "broken", 32);
  const Progress end = sit(walk, "broken", 96);
  EXPECT_FALSE(end.restarted_episodes);
  EXPECT_TRUE(end.warnings.empty());
  EXPECT_TRUE(same_run("unbroken", "broken"));
}

TEST_F(Resuming, SaysWhenSomethingOutlivesAnEpisodeUnlessItsBytesAreAskedFor) {
  struct Counting : Walk {
    Spec spec() const {
      return {.observation = Box(1), .action = Box(1, -1, 1), .max_steps = 7, .resume = resume};
    }
    void reset(Rng& rng, Out observation) { ++episodes, Walk::reset(rng, observation); }
    Resume resume = Resume::restore;
    int episodes = 0;
  };
  sit([] { return Counting(); }, "lost", 32);
  EXPECT_NE(sit([] { return Counting(); }, "lost", 64).warnings.at(0).find("Resume::bytes"),
            std::string::npos);
  const auto asking = [] { return Counting{Walk(), Resume::bytes}; };
  sit(asking, "unbroken", 64);
  sit(asking, "broken", 32);
  EXPECT_TRUE(sit(asking, "broken", 64).warnings.empty());
  EXPECT_TRUE(same_run("unbroken", "broken"));
}

TEST_F(Resuming, RefusesOtherSettingsByNameAndChangesNothing) {
  sit(walk, "run", 32);
  fs::copy("run", "copy");
  EXPECT_TRUE(
      throws<InputError>([] { sit(walk, "run", 64, {.gamma = 0.5}); }, {"gamma was 0.99 and is now 0.5"}));
  EXPECT_TRUE(throws<InputError>([] { sit(walk, "run", 64, {.lr = linear(3e-4, 0)}); }, {"lr was"}));
  EXPECT_TRUE(throws<InputError>([] { sit(walk, "run", 64, {.seed = 2}); }, {": seed was 0"}));
  EXPECT_TRUE(throws<InputError>([] { sit(walk, "run", 64, {}, 2); }, {"envs_seed was 0"}));
  EXPECT_TRUE(same_run("run", "copy"));

  Ppo other({Walk::spec(), 2}, {.hidden = {4}, .rollout = 16, .gamma = 0.5});
  EXPECT_TRUE(throws<InputError>([&] { load_agent(other, "run"); }, {"gamma was"}));
  EXPECT_NO_THROW(load_learned(other, "run"));
}

TEST_F(Resuming, WeightsFromBeforeTheNormaliserNeverGetOne) {
  const BatchSpec spec{Walk::spec(), 1};
  save_agent(Ddpg(spec, {.hidden = {4}, .replay = 200, .normalize_observations = false}), "raw");
  TensorFile file = TensorFile::load("raw");
  std::erase_if(file.metadata, [](const auto& entry) { return entry.first.starts_with("settings."); });
  file.save("old");

  Ddpg first(spec, {.hidden = {4}, .replay = 200}), second(spec, {.hidden = {4}, .replay = 200}),
      longer(spec, {.hidden = {4}, .replay = 300});
  EXPECT_TRUE(throws<InputError>([&] { load_agent(first, "raw"); }, {"normalize_observations was false"}));
  EXPECT_TRUE(throws<InputError>([&] { load_agent(longer, "old"); }, {"replay"}));
  EXPECT_TRUE(stored_tensors(longer.policy()).contains("observation_shift"));
  load_agent(first, "old");
  save_agent(first, "again");
  load_agent(second, "again");
  EXPECT_FALSE(stored_tensors(second.policy()).contains("observation_shift"));
}

TEST_F(Resuming, FindsTheRunWhereItBeganThoughTheEnvironmentMovesAndTheReportOpensNoMore) {
  struct Wandering : Walk {
    Step step(In action, Rng& rng, Out observation) {
      if (fs::exists("elsewhere")) fs::current_path("elsewhere");
      return Walk::step(action, rng, observation);
    }
  };
  fs::create_directory("elsewhere");
  int made = 0;
  sit([&] { return ++made, Wandering(); }, "run", 64);
  EXPECT_TRUE(fs::is_empty("."));
  EXPECT_EQ(Checkpoint::load("../run").run["steps"].item(), 64);
  EXPECT_NE(contents("../run/report.html").find("\"frames\""), std::string::npos);
  EXPECT_EQ(made, 2);
}

TEST(ScoreRecord, TellsNoiseFromACollapseInAnyUnit) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Rng rng(seed);
    const double unit = std::pow(10, rng.uniform(-6, 6)), floor = unit * rng.uniform(-1000, 1000);
    ScoreRecord record;
    for (int i = 0; i < 60; ++i) record.add(floor + unit * (std::min(10 * i, 100) + rng.uniform(-3, 3)));
    EXPECT_TRUE(record.is_good(floor + unit * 98)) << seed;
    EXPECT_FALSE(record.is_good(floor + unit * 85)) << seed;
    for (int i = 0; i < 60; ++i) {
      record.add(floor + unit * rng.uniform(0, 60));
      ASSERT_FALSE(record.is_doing_well()) << seed;
    }
  }
}

}  // namespace
}  // namespace pullback::test
