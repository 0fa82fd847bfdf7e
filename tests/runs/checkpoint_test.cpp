#include <pullback/algos/ppo.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/train.h>
#include <pullback/tests/envs/scripted.h>
#include <pullback/tests/runs/random_policy.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Checkpoints = InScratchFolder;

/// Observes the given numbers in turn, for ever.
struct Recital {
  std::array<float, 4> numbers{};
  int32_t position = 0;

  static Spec spec() { return {Box(1), Box(1)}; }
  void reset(Rng&, Out observation) const { observation[0] = numbers[0]; }
  Step step(In, Rng&, Out observation) {
    observation[0] = numbers[++position % 4];
    return {};
  }
};

/// Saves a policy with one thing changed, and loads it.
void load_altered(const std::function<void(TensorFile&)>& alter) {
  Generator generator(1);
  random_policies(generator)[0].save("altered.safetensors");
  TensorFile file = TensorFile::load("altered.safetensors");
  alter(file);
  file.save("altered.safetensors");
  Policy::load("altered.safetensors");
}

TEST_F(Checkpoints, CarryTheNormaliser) {
  const auto train_to = [](int64_t steps) {
    Envs recital = envs([] { return Recital{{8, 12, 16, 0}}; }, 1);
    Ppo ppo(recital.spec(), {.hidden = {4}, .rollout = 1});
    train(ppo, recital, {.steps = steps, .out = "run", .resume = true});
    return ppo.policy();
  };
  const Tensor fourteen = full({1, 1}, 14), action = train_to(2)(fourteen);
  const Policy loaded = Policy::load("run");
  EXPECT_TRUE(identical(loaded(fourteen), action));
  const Tensors stored = stored_tensors(loaded);
  EXPECT_NEAR(((14 - stored["observation_shift"]) * stored["observation_scale"]).item(), 2, 1e-6);

  train_to(3);
  const Tensors statistics = Checkpoint::load("run").agent.under("observation_normalizer.");
  EXPECT_TRUE(close(statistics["mean"], {12}));
  EXPECT_TRUE(close(statistics["variance"], {32.0 / 3}));
}

TEST_F(Checkpoints, APolicyFileActsAsThePolicyDid) {
  Generator generator(1);
  const Tensor observations = generator.normal({50, 3});
  for (const Policy& policy : random_policies(generator)) {
    policy.save("policy.safetensors");
    EXPECT_TRUE(identical(Policy::load("policy.safetensors")(observations), policy(observations)));
  }
}

TEST_F(Checkpoints, OtherVersionsAndOtherProgramsFilesAreRefused) {
  EXPECT_TRUE(throws<InputError>(
      [] { load_altered([](TensorFile& file) { file.metadata["format_version"] = "99"; }); },
      {"altered.safetensors", "version 99", "reads up to version 2"}));
  EXPECT_TRUE(throws<InputError>([] { load_altered([](TensorFile& file) { file.metadata.clear(); }); },
                                 {"pullback did not write it"}));
}

TEST_F(Checkpoints, SpacesThatNoPolicyCanHaveAreRefused) {
  for (const char* action :
       {R"({"kind": "parts", "keys": ["a"], "parts": [{"kind": "discrete", "n": 2, "start": 0}]})",
        R"({"kind": "multi_binary", "shape": [-1, -1]})"}) {
    const auto alter = [&](TensorFile& file) {
      file.metadata["policy.spaces"] = text(
          R"({"version": 1, "observation": {"kind": "multi_binary", "shape": [3]}, "action": )", action, '}');
    };
    EXPECT_TRUE(throws<InputError>([&] { load_altered(alter); }, {"altered.safetensors"})) << action;
  }
}

TEST_F(Checkpoints, AMisshapenOrNonFiniteTensorIsRefused) {
  for (const char* name :
       {"policy.0.weight", "policy.1.weight", "policy.2.bias", "policy.observation_scale"}) {
    for (const auto spoil :
         {+[](const Tensor& x) { return x * NAN; }, +[](const Tensor& x) { return sum(x); },
          +[](const Tensor& x) { return cast(x, DType::float64); }}) {
      const auto alter = [&](TensorFile& file) {
        for (auto& [stored, value] : file.tensors) value = stored == name ? spoil(value) : value;
      };
      EXPECT_TRUE(throws<InputError>([&] { load_altered(alter); }, {"altered.safetensors"})) << name;
    }
  }
}

TEST_F(Checkpoints, OneThatIsCutShortOrFromAnotherAgentIsRefused) {
  Envs counters = scripted(3);
  Ppo ppo(counters.spec(), {.hidden = {4}, .rollout = 2}),
      wider(counters.spec(), {.hidden = {5}, .rollout = 2});
  train(ppo, counters, {.steps = 2, .out = "run"});
  EXPECT_TRUE(throws<InputError>([&] { train(wider, counters, {.out = "run", .resume = true}); },
                                 {"does not fit", "[4] was stored", "[5] is wanted"}));
  resize_file(checkpoint_path("run"), file_size(checkpoint_path("run")) - 1);
  EXPECT_TRUE(throws<InputError>([] { Checkpoint::load("run"); }, {"checkpoint.safetensors"}));
}

TEST_F(Checkpoints, OneForOtherBoundsOfActionsIsRefused) {
  const auto agent_for = [](const Box& actions) { return Ppo({{Box(1), actions}, 1}, {.hidden = {4}}); };
  save_agent(agent_for(Box(1, -1, 1)), "agent");
  for (const Box& actions : {Box(1, 0, 1), Box(1, -1, 2)}) {
    Ppo other = agent_for(actions);
    EXPECT_TRUE(throws<InputError>([&] { load_agent(other, "agent"); }, {"the action spaces differ"}));
    EXPECT_TRUE(throws<InputError>([&] { load_learned(other, "agent"); }, {"the action spaces differ"}));
  }
}

TEST_F(Checkpoints, ACountOutOfRangeIsRefusedEvenUnderASoundChecksum) {
  Envs counters = scripted(3);
  Ppo ppo(counters.spec(), {.hidden = {4}, .rollout = 2});
  train(ppo, counters, {.steps = 2, .out = "run"});
  const TensorFile sound = TensorFile::load(checkpoint_path("run"));
  for (const char* name : {"run.steps", "run.unlogged.count", "agent.adam.steps", "agent.rollout.cursor",
                           "practice.lengths", "practice.finished.count"}) {
    for (const int64_t count : {int64_t{-1}, INT64_MAX}) {
      TensorFile file = sound;
      for (auto& [stored, value] : file.tensors)
        value = stored == name ? zeros_like(value) + tensor(count) : value;
      file.save(checkpoint_path("run"));
      EXPECT_TRUE(
          throws([&] { train(ppo, counters, {.steps = 4, .out = "run", .resume = true}); }, {"count"}))
          << name;
    }
  }
}

TEST_F(Checkpoints, OfANewerStateStillGiveTheirPolicyAndWeights) {
  Ppo ppo(scripted(3).spec(), {.hidden = {4}}), other(scripted(3).spec(), {.hidden = {4}, .seed = 1});
  save_agent(ppo, "agent");
  TensorFile file = TensorFile::load("agent");
  file.metadata.at("state_version") = "3";
  file.save("agent");
  EXPECT_TRUE(throws<InputError>([&] { load_agent(other, "agent"); }, {"state version 3"}));
  load_learned(other, "agent");
  EXPECT_TRUE(identical(flatten(other.weights()), flatten(ppo.weights())));
  EXPECT_TRUE(identical(stored_tensors(Policy::load("agent"))["0.weight"], ppo.weights()["actor.0.weight"]));
}

TEST_F(Checkpoints, MayHaveOtherMetricsThanTheAgent) {
  Ppo ppo(scripted(3).spec(), {.hidden = {4}});
  for (const auto& [name, total] : ppo.state().under("metrics.")) total.assign(total + 1);
  save_agent(ppo, "agent");
  const TensorFile saved = TensorFile::load("agent");
  TensorFile renamed{.metadata = saved.metadata};
  for (const auto& [name, value] : saved.tensors)
    renamed.tensors.add(name.ends_with(".kl") ? name + "_old" : name, value);
  renamed.save("agent");
  load_agent(ppo, "agent");
  EXPECT_EQ(ppo.state()["metrics.count.kl"].item(), 0);
  EXPECT_EQ(ppo.state()["metrics.count.entropy"].item(), 1);
}

}  // namespace
}  // namespace pullback::test
