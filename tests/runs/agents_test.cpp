// What the driver promises for every algorithm.
#include <pullback/algos/registry.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/export_c.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/run.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/runs/short_run.h>
#include <pullback/tests/support/expect.h>
#include <pullback/walker/walker.h>

namespace pullback::test {
namespace {

using EveryAlgorithm = InScratchFolder;
using Curricula = InScratchFolder;
using AtLength = InScratchFolder;

TEST_F(EveryAlgorithm, GivesAHostsOwnLoopTheSameBits) {
  for (const NamedAlgorithm& algorithm : algorithms()) {
    const Config config = short_run(algorithm.name);
    const auto* options = dynamic_cast<const AgentConfig*>(&config.algorithm_config());
    if (options == nullptr) continue;
    start_run(config, algorithm.name, {}, {});

    const RunContext setting{built_in_environment(config.environment())};
    Envs envs = options->make_envs(setting);
    const auto agent = options->make_agent(envs.spec(), setting);
    agent->set_progress(0);
    for (int64_t steps = 0; steps < config.steps; steps += envs.spec().count) {
      agent->observe(envs.step(agent->act(envs.observations())));
      if (!agent->ready()) continue;
      agent->update();
      agent->set_progress(static_cast<double>(steps + envs.spec().count) / static_cast<double>(config.steps));
    }
    EXPECT_GT(agent->updates(), 0);
    const Tensors driven = Checkpoint::load(algorithm.name).agent;
    for (const auto& [name, variable] : agent->learned())
      EXPECT_TRUE(same_bits(variable, driven[name])) << name;
    EXPECT_GT(max(abs(agent->gradients()["actor.0.weight"])).item(), 0);
  }
}

/// Stops after the first iteration, which is between rows of metrics, and again past halfway.
testing::AssertionResult resumes_exactly(const Config& config) {
  for (const char* folder : {"unbroken", "broken"}) std::filesystem::remove_all(folder);
  start_run(config, "unbroken", {}, {});
  std::atomic<bool> stop = true;
  const auto past_halfway = [&](const Progress& progress) { stop = 2 * progress.steps >= config.steps; };
  if (start_run(config, "broken", {}, {.stop = &stop}).progress.finished())
    return testing::AssertionFailure() << "it was too short to stop";
  stop = false;
  resume_run(run_config("broken"), "broken", {.on_progress = past_halfway, .stop = &stop});
  resume_run(run_config("broken"), "broken", {});
  return same_run("unbroken", "broken");
}

TEST_F(EveryAlgorithm, ResumesExactly) {
  for (const NamedAlgorithm& algorithm : algorithms())
    EXPECT_TRUE(resumes_exactly(short_run(algorithm.name))) << algorithm.name;
}

TEST_F(AtLength, EveryAlgorithmResumesExactlyInEveryEnvironment) {
  offer_walker();
  int pairs = 0;
  for (const BuiltInEnvironment& environment : built_in_environments()) {
    if (throws<InputError>([&] { environment.spec(); }, {"Box2D"})) continue;
    const Spec spec = environment.spec();
    for (const auto& [algorithm, setting] :
         std::vector<std::pair<std::string, std::string>>{{"ppo", "seed=1"},
                                                          {"ddpg", "seed=1"},
                                                          {"td3", "seed=1"},
                                                          {"sac", "seed=1"},
                                                          {"maml", "outer=promp"},
                                                          {"maml", "outer=trpo"},
                                                          {"spdl", "curriculum=self_paced"},
                                                          {"spdl", "curriculum=random"},
                                                          {"spdl", "student=td3"},
                                                          {"spdl", "student=sac"}}) {
      const bool needs_tasks = algorithm == "maml" || algorithm == "spdl",
                 is_off_policy = (algorithm != "ppo" && !needs_tasks) || setting.starts_with("student");
      if ((needs_tasks && spec.task.size() == 0) || (is_off_policy && spec.action.is_discrete())) continue;
      EXPECT_TRUE(resumes_exactly(short_run(algorithm, environment.name, setting)))
          << algorithm << ' ' << environment.name << ' ' << setting;
      ++pairs;
    }
  }
  EXPECT_GE(pairs, 51);
  EXPECT_TRUE(resumes_exactly(short_run("shac", "Quadrotor")));
}

TEST_F(EveryAlgorithm, LearnsTheSameHoweverOftenItLogsSavesAndIsTested) {
  for (const NamedAlgorithm& algorithm : algorithms()) {
    const std::string watched = algorithm.name + "-watched";
    Config config = short_run(algorithm.name);
    config.steps = 128;
    config.set_all({"log_every=1e6", "guards=false"});
    start_run(config, algorithm.name, {}, {});
    config.set_all({"log_every=1", "guards=true", "checkpoint_seconds=0"});
    if (algorithm.name == "spdl") config.set("test_every=1");
    start_run(config, watched, {}, {});

    const Tensors expected = Checkpoint::load(algorithm.name).agent;
    for (const auto& [name, value] : Checkpoint::load(watched).agent)
      EXPECT_TRUE(same_bits(value, expected[name])) << algorithm.name << ' ' << name;
  }
}

TEST_F(EveryAlgorithm, CountsOnFromJustUnder31Bits) {
  constexpr int64_t kAdded = (int64_t{1} << 31) - 200;
  for (const NamedAlgorithm& algorithm : algorithms()) {
    Config config = short_run(algorithm.name);
    config.steps = 192;
    const Progress before = start_run(config, algorithm.name, {}, {}).progress;
    Checkpoint checkpoint = Checkpoint::load(algorithm.name);
    for (Tensors* part : {&checkpoint.run, &checkpoint.agent}) {
      for (auto& [name, value] : *part) {
        if (name.ends_with("steps") || name == "updates" || name == "iterations" || name == "replay.recorded")
          value = value + kAdded;
      }
    }
    checkpoint.save(checkpoint_path(algorithm.name));

    config.steps = kAdded + before.steps + 192;
    const Progress after = resume_run(config, algorithm.name, {}).progress;
    EXPECT_EQ(after.steps, kAdded + 2 * before.steps) << algorithm.name;
    EXPECT_GE(after.updates, kAdded + 2 * before.updates) << algorithm.name;
    EXPECT_LE(after.updates, kAdded + before.updates + before.steps) << algorithm.name;
  }
}

TEST_F(EveryAlgorithm, HasABestPolicyToScoreAndToStartFrom) {
  for (const NamedAlgorithm& algorithm : algorithms()) {
    const Config config = short_run(algorithm.name);
    const std::filesystem::path best = best_path(algorithm.name);
    start_run(config, algorithm.name, {}, {});
    const std::filesystem::path heir = create_run(config, {}, best, {});
    const Tensors weights = Checkpoint::load(heir).agent;
    for (const auto& [name, value] : Checkpoint::load(best).agent)
      EXPECT_TRUE(same_bits(weights[name], value)) << name;
    EXPECT_EQ(evaluate_run(best, 2, 0).mean_return, evaluate_run(heir, 2, 0).mean_return) << algorithm.name;
  }
}

TEST_F(EveryAlgorithm, TrainsSavesAndLoadsEveryKindOfMlp) {
  for (const NamedAlgorithm& algorithm : algorithms()) {
    for (const Activation activation : {Activation::elu, Activation::silu}) {
      const std::string folder = text(algorithm.name, name_of(activation));
      SCOPED_TRACE(folder);
      const bool has_norm = activation == Activation::silu, has_critic = algorithm.name != "maml";
      Config config = short_run(algorithm.name);
      config.set_all(
          {text("activation=", name_of(activation)), has_norm ? "layer_norm=true" : "layer_norm=false"});
      if (has_critic) config.set("critic_hidden=5,3");
      start_run(config, folder, {}, {});
      const Tensors learned = Checkpoint::load(folder).agent;
      EXPECT_EQ(learned.contains("actor.0.norm.scale"), has_norm);
      EXPECT_TRUE(!has_norm || max(abs(learned["actor.0.norm.scale"] - 1)).item() > 0);
      EXPECT_TRUE(
          !has_critic ||
          learned[learned.contains("critic.1.weight") ? "critic.1.weight" : "critic0.1.weight"].shape() ==
              Shape({5, 3}));
      EXPECT_TRUE(std::isfinite(evaluate_run(folder, 2, 0).mean_return));
      EXPECT_NE(to_c_header(Policy::load(folder)).find("expf"), std::string::npos);
    }
  }
}

TEST_F(Curricula, KeepThePolicyThatDidBestOnItsTarget) {
  double highest = -1;
  const auto note = [&](const Progress& progress) {
    for (const auto& [name, value] : progress.metrics)
      highest = name == "target_return" ? std::fmax(highest, value) : highest;
  };
  start_run(short_run("spdl"), "run", {}, {.on_progress = note});
  EXPECT_EQ(Checkpoint::load(best_path("run")).run["score"].item(), highest);
}

}  // namespace
}  // namespace pullback::test
