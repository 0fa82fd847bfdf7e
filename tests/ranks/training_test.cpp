// Whole runs on several ranks, against the same runs in one process.
#include <iomanip>

#include <pullback/algos/ppo.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/seeds.h>
#include <pullback/tests/envs/scripted.h>
#include <pullback/tests/maml/families.h>
#include <pullback/tests/ranks/on_ranks.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/walker/walker.h>

namespace pullback::test {
namespace {

namespace fs = std::filesystem;

using OnRanks = InScratchFolder;
using AtLength = InScratchFolder;

/// It can be saved, and may be set to break after so many steps, counting those of all its copies.
struct FragileLine : Line {
  int* steps_left = nullptr;

  Step step(In move, Rng& rng, Out observation) {
    if (steps_left != nullptr && --*steps_left < 0) throw std::runtime_error("the simulator broke");
    return Line::step(move, rng, observation);
  }
  std::string save() const { return text(std::setprecision(17), position, ' ', goal); }
  void load(std::string_view saved) { std::istringstream(std::string(saved)) >> position >> goal; }
};

EnvironmentType fragile_lines(int* steps_left = nullptr) {
  return environment([=] { return FragileLine{{}, steps_left}; });
}

struct Case {
  std::string algorithm;
  std::vector<std::string> settings;

  Config config(int* steps_left = nullptr) const {
    Config config(algorithm, "python.Line");  // The name of any environment that is supplied
    config.set_all({"hidden=6", "log_every=1"});
    config.set_all(settings);
    config.supply(fragile_lines(steps_left));
    return config;
  }
};

const Case kPpo{"ppo", {"envs=3", "rollout=8", "epochs=2", "steps=96"}};
const Case kMaml{"maml", {"tasks=3", "episodes=3", "epochs=2", "steps=300"}};

/// Asks to stop on one rank alone, so the run takes one more iteration.
Progress one_iteration(const Ranks& ranks, const std::function<RunResult(const RunControl&)>& run) {
  const std::atomic<bool> stop = ranks.rank() == ranks.size() - 1;
  return run({.stop = &stop, .ranks = ranks}).progress;
}

/// Every case has 3 tasks or environments. So 2 ranks have uneven shares, and one of 4 has none.
void expect_the_bits_of_one_process(const Case& training) {
  SCOPED_TRACE(training.algorithm);
  const int64_t steps = start_run(training.config(), "alone", {}, {}).progress.steps;
  on_ranks(2, [&](const Ranks& ranks) {
    EXPECT_FALSE(one_iteration(ranks, [&](const RunControl& control) {
                   return start_run(training.config(), "spread", {}, control);
                 }).finished());
  });
  for (const int count : {1, 3}) {
    on_ranks(count, [&](const Ranks& ranks) {
      const Progress progress = one_iteration(
          ranks, [&](const RunControl& control) { return resume_run(training.config(), "spread", control); });
      EXPECT_FALSE(progress.finished() || progress.restarted_episodes);
    });
  }
  on_ranks(4, [&](const Ranks& ranks) {
    EXPECT_EQ(resume_run(training.config(), "spread", {.ranks = ranks}).progress.steps, steps);
  });
  EXPECT_TRUE(same_run("alone", "spread"));
  for (const char* folder : {"alone", "spread"}) fs::remove_all(folder);
}

TEST_F(AtLength, AgentsHaveTheBitsOfOneProcessThroughEveryChangeOfRanks) {
  expect_the_bits_of_one_process(kPpo);
  expect_the_bits_of_one_process({"td3", {"envs=3", "warmup=6", "batch=4", "replay=50", "steps=30"}});
}

TEST_F(AtLength, MamlHasTheBitsOfOneProcessThroughEveryChangeOfRanks) {
  expect_the_bits_of_one_process(kMaml);
  expect_the_bits_of_one_process(
      {"maml", {"tasks=3", "episodes=3", "outer=trpo", "cg_iterations=2", "steps=300"}});
}

TEST_F(OnRanks, SpdlHasTheBitsOfOneProcessThroughEveryChangeOfRanks) {
  expect_the_bits_of_one_process({"spdl",
                                  {"envs=3", "rollout=16", "epochs=1", "steps=240", "teacher_update_offset=0",
                                   "teacher_update_frequency=40", "test_every=100", "test_episodes=1"}});
}

TEST_F(OnRanks, WalkersPlayTheirEpisodesAgainOnOtherRanks) {
  offer_walker();
  try {
    built_in_environment("BipedalWalker-v3").make_one();
  } catch (const InputError&) {
    GTEST_SKIP() << "built without Box2D";
  }
  const auto play = [](const Ranks& ranks, const Tensors& saved, int steps) {
    Envs walkers = built_in_environment("BipedalWalker-v3").make(3, {.seed = 1, .ranks = ranks});
    EXPECT_TRUE(saved.size() == 0 || walkers.restore(saved));
    for (int step = 0; step < steps; ++step) walkers.step(tanh(slice(walkers.observations(), 1, 4, 8)));
    return walkers.save();
  };
  const Tensors halfway = play({}, {}, 5), expected = play({}, {}, 10);
  on_ranks(2, [&](const Ranks& ranks) {
    for (const auto& [name, value] : play(ranks, halfway, 5))
      EXPECT_TRUE(same_bits(value, expected[name])) << name;
  });
}

TEST_F(OnRanks, EachMakesOnlyItsShareAndAllHearOfEpisodesThatCannotGoOn) {
  on_ranks(2, [](const Ranks& ranks) {
    int made = 0;
    Envs batch = envs([&] { return Scripted{.count = made++}; }, 5, {.ranks = ranks});
    EXPECT_EQ(made, ranks.is_first() ? 2 : 3);
    batch.step(zeros({5, 1}));
    EXPECT_EQ(values(batch.observations()), std::vector(5, 1.0));
    EXPECT_FALSE(batch.restore(batch.save()));
    EXPECT_EQ(values(batch.observations()), std::vector(5, 0.0));
  });
}

/// The smallest whose minibatch is worth dividing
PpoOptions wide_ppo() { return {.hidden = {64, 64}, .rollout = 8, .epochs = 2, .batch = 512}; }

TEST_F(OnRanks, PpoFindsTheActorsAndTheCriticsGradientsApartToTheSameBits) {
  const auto learn = [](const Ranks& ranks) {
    Envs batch = lines().make(70, {.seed = 1, .ranks = ranks});
    Ppo ppo(batch.spec(), wide_ppo());
    Play(ppo, batch).collect(Collector::kUnlimited);
    take_traffic(ranks);
    ppo.update();
    EXPECT_EQ(take_traffic(ranks).exchanges, ranks.size() > 1 ? 4 : 0);  // Two minibatches in each epoch
    return Tensors(ppo.state());
  };
  const Tensors expected = learn({});
  on_ranks(3, [&](const Ranks& ranks) {
    for (const auto& [name, value] : learn(ranks)) EXPECT_TRUE(same_bits(value, expected[name])) << name;
  });
}

TEST_F(OnRanks, PpoStillNamesTheOpWhereAnInfinityArises) {
  on_ranks(2, [](const Ranks& ranks) {
    Envs batch = envs(
        [] {
          return Scripted{4, [](int, Out, Step& step) { step.reward = 1e30; }};
        },
        64, {.ranks = ranks});
    PpoOptions options = wide_ppo();
    options.normalize_rewards = options.normalize_advantages = false;
    Ppo ppo(batch.spec(), options);
    EXPECT_TRUE(throws<NonFiniteError>([&] { train(ppo, batch, {.steps = 1}); },
                                       {"value_loss", "first arises in multiply"}));
  });
}

TEST_F(AtLength, SeedsHaveTheBitsOfOneProcessWithFewerRanksOrMore) {
  const auto train_seeds = [](const fs::path& folder, const Ranks& ranks) {
    const RunControl control{.ranks = ranks};
    create_seeds(kPpo.config(), 3, folder, {}, control);
    const Progress sum = resume_seeds(
        folder, [](Config& config) { config.supply(fragile_lines()); }, control);
    EXPECT_TRUE(sum.finished());
    EXPECT_EQ(sum.steps, 3 * 96);
    return sum.mean_return;
  };
  const std::optional<double> expected = train_seeds("1", {});
  for (const int count : {2, 5}) {
    on_ranks(count, [&](const Ranks& ranks) { EXPECT_EQ(train_seeds(text(count), ranks), expected); });
    for (const char* seed : {"seed-0", "seed-1", "seed-2"})
      EXPECT_TRUE(same_run(fs::path("1") / seed, fs::path(text(count)) / seed));
    EXPECT_TRUE(exists(fs::path(text(count)) / "report.html"));
  }
}

TEST_F(OnRanks, AnErrorOnOneEndsAllAndTheRunResumes) {
  for (Case training : {kPpo, kMaml}) {
    training.settings.emplace_back("checkpoint_seconds=0");
    start_run(training.config(), "unbroken", {}, {});
    on_ranks(2, [&](const Ranks& ranks) {
      int steps_left = ranks.is_first() ? 1'000'000 : training.algorithm == "ppo" ? 40 : 100;
      EXPECT_TRUE(throws<std::exception>(
          [&] { start_run(training.config(&steps_left), "broken", {}, {.ranks = ranks}); },
          {ranks.is_first() ? "on rank 1: the simulator broke" : "the simulator broke"}));
    });
    EXPECT_GT(resume_run(training.config(), "broken", {}).progress.resumed_steps, 0);
    EXPECT_TRUE(same_run("broken", "unbroken"));
    for (const char* folder : {"broken", "unbroken"}) fs::remove_all(folder);
  }
}

TEST_F(OnRanks, ASeedThatFailsLetsTheOthersFinish) {
  on_ranks(4, [](const Ranks& ranks) {
    int steps_left = ranks.rank() == 3 ? 20 : 1'000'000;
    create_seeds(kPpo.config(), 2, "seeds", {}, {.ranks = ranks});
    const auto supply = [&](Config& config) { config.supply(fragile_lines(&steps_left)); };
    EXPECT_TRUE(throws<std::exception>(
        [&] { resume_seeds("seeds", supply, {.ranks = ranks}); },
        {ranks.rank() == 3 ? "the simulator broke" : "on rank 3: the simulator broke"}));
  });
  EXPECT_EQ(Checkpoint::load("seeds/seed-0").run["steps"].item(), 96);
}

TEST_F(OnRanks, ThoseThatDifferAreToldBeforeAnythingIsWritten) {
  on_ranks(2, [](const Ranks& ranks) {
    Config config = kPpo.config();
    config.set(text("epochs=", 2 + ranks.rank()));
    EXPECT_TRUE(throws<InputError>([&] { start_run(config, "run", {}, {.ranks = ranks}); },
                                   {"configuration", "epochs = 2", "epochs = 3"}));
    EXPECT_TRUE(throws<InputError>([&] { lines().make(4 + ranks.rank(), {.ranks = ranks}); },
                                   {"environments", "'4 of them'", "'5 of them'"}));
    Envs batch = lines().make(4, {.ranks = ranks});
    Ppo ppo(batch.spec(), {.hidden = {6}, .seed = static_cast<uint64_t>(ranks.rank())});
    EXPECT_TRUE(throws<InputError>([&] { train(ppo, batch); }, {"what they have learned", "checksum"}));
  });
  EXPECT_FALSE(exists(fs::path("run")));
}

TEST_F(OnRanks, LearnersThatDriftApartAreNotSaved) {
  on_ranks(2, [](const Ranks& ranks) {
    Envs batch = lines().make(4, {.ranks = ranks});
    Ppo ppo(batch.spec(), {.hidden = {6}, .rollout = 4, .lr = 1e-3 * (1 + ranks.rank())});
    EXPECT_TRUE(throws([&] { train(ppo, batch, {.steps = 1, .out = "run"}); },
                       {"what they have learned", "can still be resumed"}));
  });
  EXPECT_EQ(Checkpoint::load("run").run["steps"].item(), 0);
}

}  // namespace
}  // namespace pullback::test
