#include <array>
#include <atomic>

#include "aim.h"
#include "near.h"
#include "own_ddpg.h"
#include "sac.h"

TEST(Agents, LearnInTheHostsLoop) {
  const pb::BatchSpec spec{{.observation = pb::Box(1), .action = pb::Box(1, -2, 2)}, 2};
  const pb::PpoOptions options{
      .hidden = {8}, .rollout = 64, .batch = 64, .lr = pb::linear(1e-2, 0), .gamma = 0};
  pb::Ppo ppo(spec, options);
  pb::HostLoop loop(ppo, spec);
  pb::Guards guards(ppo);
  EXPECT_THROW(loop.update(), pb::OrderError);

  constexpr int64_t kSteps = 2048;
  const std::array<float, 2> goals{-1, 1};
  std::array<float, 2> actions{};
  std::array<pb::Step, 2> steps{};
  for (int64_t step = 1; step <= kSteps; ++step) {
    loop.act(goals, actions);
    for (size_t i = 0; i < 2; ++i)
      steps[i] = {.reward = -std::abs(actions[i] - goals[i]), .terminated = true};
    loop.observe(steps, goals);
    ppo.set_progress(static_cast<double>(step) / kSteps);
    if (loop.ready()) loop.update();
  }
  EXPECT_TRUE(guards.check(2 * kSteps, true).empty());

  pb::save_agent(ppo, "agent.safetensors");
  pb::Ppo whole(spec, options), weights_only(spec, {.hidden = {8}});
  pb::load_agent(whole, "agent.safetensors");
  pb::load_learned(weights_only, "agent.safetensors");
  EXPECT_EQ(whole.updates(), 32 * 10 * 2);  // Rollouts, epochs and minibatches
  for (const pb::Policy& policy :
       {whole.policy(), weights_only.policy(), pb::Policy::load("agent.safetensors")}) {
    for (const float goal : goals) EXPECT_NEAR(action_for(policy, goal), goal, 0.25);
  }
  EXPECT_NE(pb::to_c_header(ppo.policy(), "aim").find("aim_act("), std::string::npos);
}

TEST(Agents, TakeOutcomesAsTensors) {
  pb::Ddpg agent({Aim::spec(), 1}, {.hidden = {4}, .replay = 64, .warmup = 8, .batch = 4});
  const pb::Tensor observations = pb::zeros({1, 1}), no = pb::zeros({1}, pb::DType::boolean);
  for (int step = 0; step < 20; ++step) {
    EXPECT_LE(pb::abs(agent.act(observations)).item(), 2);
    agent.observe({pb::ones({1}), no, no, observations});
    if (agent.ready()) agent.update();
  }
  EXPECT_EQ(agent.updates(), 20 - 8);
}

TEST(Agents, OfTheUsersOwnAreTrainedAndReported) {
  pb::Envs envs = pb::envs([] { return Aim{}; }, 4);
  OwnDdpg agent(envs.spec());
  const std::atomic<bool> stop = false;
  int starts = 0;
  int64_t reported_steps = 0;
  std::filesystem::remove_all("own");
  const pb::Progress end =
      pb::train(agent, envs,
                {.steps = 8000,
                 .out = "own",
                 .resume = false,
                 .log_every = 2000,
                 .checkpoint_seconds = 30,
                 .guards = true,
                 .report = true,
                 .metadata = {{"key", "value"}},
                 .on_start = [&] { ++starts; },
                 .on_progress = [&](const pb::Progress& now) { reported_steps = now.steps; },
                 .stop = &stop});
  EXPECT_TRUE(end.finished() && end.warnings.empty() && starts == 1 && reported_steps == 8000);
  EXPECT_NEAR(action_for(pb::Policy::load("own"), 0.5), 0.5, 0.25);
  EXPECT_EQ(pb::TensorFile::load("own/checkpoint.safetensors").metadata.at("key"), "value");
  EXPECT_TRUE(pb::write_report({"own"}, "own.html").empty());
  EXPECT_GT(std::filesystem::file_size("own.html"), 0U);

  pb::Play play(agent, envs);
  const std::vector<pb::CheckedCase> cases = pb::gradcheck(play, {.order = 2});
  EXPECT_EQ(cases.at(0).name, "actor_loss");
  EXPECT_TRUE(cases.at(0).result.passed());
}

TEST(Agents, MayBeTheExampleOfSoftActorCritic) {
  pb::Envs envs = pb::envs([] { return Aim{}; }, 1);
  Sac sac(envs.spec(), /*seed=*/1);
  pb::train(sac, envs, {.steps = 2500});
  EXPECT_NEAR(action_for(sac.policy(), 0.5), 0.5, 0.25);
}

TEST(Agents, HaveTheirZeroGradientsExplained) {
  pb::Envs envs = pb::envs([] { return Aim{}; }, 4);
  OwnDdpg agent(envs.spec(), OwnDdpg::Mistake::softmax_for_tanh);
  pb::Play play(agent, envs);
  const pb::Explanation explanation =
      pb::explain(play, {.updated = false, .plan = false, .progress = 0}).at(0).explanation;
  const pb::Explanation::Path& path = explanation.path("actor_loss", "actor.0.weight");
  EXPECT_EQ(path.norm, 0);
  EXPECT_EQ(explanation.findings.at(path.finding.value()).cause, pb::Explanation::Cause::one_class_softmax);
}
