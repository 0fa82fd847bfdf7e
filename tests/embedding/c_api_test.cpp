#include <pullback/algos/ppo.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/train.h>
#include <pullback/tests/embedding/c_host.h>
#include <pullback/tests/envs/scripted.h>
#include <pullback/tests/runs/random_policy.h>
#include <pullback/tests/support/allocations.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using CApi = InScratchFolder;

constexpr const char* kAlgorithms[] = {"ppo", "choosing ppo", "ddpg", "td3", "sac"};

testing::AssertionResult refused(pullback_status status, pullback_status expected, std::string_view cause) {
  const std::string_view message = pullback_last_error();
  if (status == expected && message.starts_with("pullback_") && message.find(cause) != message.npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ", after \"" << message << '"';
}

#define EXPECT_REFUSED(call, status, cause) EXPECT_TRUE(refused(call, PULLBACK_##status, cause))

/// Calls a function once for each of its pointers, with that one null.
template <class... Parameters>
void expect_nulls_refused(pullback_status (*function)(Parameters...),
                          std::type_identity_t<Parameters>... arguments) {
  for (size_t nulled = 0; nulled < sizeof...(Parameters); ++nulled) {
    size_t position = 0;
    bool is_pointer = false;
    const auto spoil = [&]<class T>(T argument) {
      // A context is the caller's own affair.
      if (position++ != nulled || !std::is_pointer_v<T> || std::is_same_v<T, void*>) return argument;
      is_pointer = true;
      return T{};
    };
    const std::tuple spoiled{spoil(arguments)...};
    if (!is_pointer) continue;
    EXPECT_REFUSED(std::apply(function, spoiled), BAD_ARGUMENT, "is NULL") << "argument " << nulled;
  }
}

void ignore_metric(void*, const char*, double) {}

void abuse_at_any_time(CHost& host) {
  float *observations = host.observations.data(), *actions = host.actions.data();
  int ready = 0;
  pullback_policy* policy = nullptr;
  expect_nulls_refused(pullback_agent_act, host.agent, observations, 4, actions, 2);
  expect_nulls_refused(pullback_agent_observe, host.agent, host.steps.data(), 2, observations, 4);
  expect_nulls_refused(pullback_agent_ready, host.agent, &ready);
  expect_nulls_refused(pullback_agent_update, host.agent);
  expect_nulls_refused(pullback_agent_set_progress, host.agent, 0);
  expect_nulls_refused(pullback_agent_take_metrics, host.agent, ignore_metric, nullptr);
  expect_nulls_refused(pullback_agent_save, host.agent, "unwritten");
  expect_nulls_refused(pullback_agent_load, host.agent, "other");
  expect_nulls_refused(pullback_agent_policy, host.agent, &policy);
  for (const double progress : {-0.1, 1.1, double{NAN}})
    EXPECT_REFUSED(pullback_agent_set_progress(host.agent, progress), BAD_ARGUMENT, "from 0 to 1");
  for (const char* file : {"missing", "", ".", "cut", "flipped", "other", "policy"})
    EXPECT_REFUSED(pullback_agent_load(host.agent, file), BAD_FILE, file);
}

void abuse_before_act(CHost& host) {
  float *observations = host.observations.data(), *actions = host.actions.data();
  for (const size_t length : {size_t{0}, size_t{3}, size_t{8}, SIZE_MAX / 4 + 5, SIZE_MAX}) {
    EXPECT_REFUSED(pullback_agent_act(host.agent, observations, length, actions, 2), BAD_ARGUMENT,
                   text(length));
    EXPECT_REFUSED(pullback_agent_act(host.agent, observations, 4, actions, length), BAD_ARGUMENT,
                   text(length));
  }
  for (const float wrong : {NAN, INFINITY}) {
    EXPECT_REFUSED(pullback_agent_act(host.agent, std::array{0.0F, 0.0F, wrong, 0.0F}.data(), 4, actions, 2),
                   NOT_FINITE, "element 0 of environment 1's observation");
  }
  EXPECT_REFUSED(pullback_agent_observe(host.agent, host.steps.data(), 2, observations, 4), OUT_OF_ORDER,
                 "act comes");
  EXPECT_REFUSED(pullback_agent_update(host.agent), OUT_OF_ORDER, "ready");
  EXPECT_REFUSED(pullback_agent_save(host.agent, "missing/folder"), BAD_FILE, "missing/folder");
}

void abuse_before_observe(CHost& host) {
  const float* observations = host.observations.data();
  EXPECT_REFUSED(pullback_agent_act(host.agent, observations, 4, host.actions.data(), 2), OUT_OF_ORDER,
                 "observe comes");
  EXPECT_REFUSED(pullback_agent_save(host.agent, "unwritten"), OUT_OF_ORDER, "observe comes");
  for (const size_t length : {size_t{0}, size_t{3}, SIZE_MAX}) {
    EXPECT_REFUSED(pullback_agent_observe(host.agent, host.steps.data(), length, observations, 4),
                   BAD_ARGUMENT, text(length));
    EXPECT_REFUSED(pullback_agent_observe(host.agent, host.steps.data(), 2, observations, length),
                   BAD_ARGUMENT, text(length));
  }
  for (const double reward : {double{NAN}, -double{INFINITY}, 1e300}) {
    const pullback_step steps[] = {{1, 1, 0}, {reward, 0, 0}};
    EXPECT_REFUSED(pullback_agent_observe(host.agent, steps, 2, observations, 4), NOT_FINITE,
                   "environment 1's reward");
  }
  EXPECT_REFUSED(
      pullback_agent_observe(host.agent, host.steps.data(), 2, std::array{0.0F, NAN, 0.0F, 0.0F}.data(), 4),
      NOT_FINITE, "element 1 of environment 0's next observation");
}

/// Writes files that this algorithm's agent must refuse.
void write_unsuitable_files(const char* algorithm) {
  const CHost alike(algorithm, {{"seed", "9"}});
  std::string bytes = alike.saved();
  write("cut", bytes.substr(0, bytes.size() - 1));
  bytes.back() ^= 1;
  write("flipped", bytes);
  CHost(algorithm == std::string_view("ddpg") ? "td3" : "ddpg").saved("other");
  pullback_policy* policy = nullptr;
  EXPECT_OK(pullback_agent_policy(alike.agent, &policy));
  EXPECT_OK(pullback_policy_save(policy, "policy"));
  pullback_policy_destroy(policy);
}

TEST_F(CApi, AnAgentThatSawEveryBadCallEndsWithTheBitsOfOneThatSawNone) {
  for (const char* algorithm : kAlgorithms) {
    SCOPED_TRACE(algorithm);
    write_unsuitable_files(algorithm);
    CHost abused(algorithm), spared(algorithm);
    const std::string untrained = spared.saved();
    for (int step = 0; step < 9; ++step) {
      abuse_before_act(abused);
      if (step == 5) abuse_at_any_time(abused);
      abused.act();
      abuse_before_observe(abused);
      if (step == 6) abuse_at_any_time(abused);
      abused.observe();
      if (!abused.ready()) continue;
      EXPECT_REFUSED(
          pullback_agent_act(abused.agent, abused.observations.data(), 4, abused.actions.data(), 2),
          OUT_OF_ORDER, "update comes");
      EXPECT_OK(pullback_agent_update(abused.agent));
    }
    spared.train(9);
    EXPECT_TRUE(abused.saved() == spared.saved());
    EXPECT_FALSE(spared.saved() == untrained);
  }
}

TEST_F(CApi, TheLibraryHasTheVersionOfItsHeaders) {
  EXPECT_EQ(pullback_version(),
            text(PULLBACK_VERSION_MAJOR, '.', PULLBACK_VERSION_MINOR, '.', PULLBACK_VERSION_PATCH));
}

TEST_F(CApi, ALoadedAgentContinuesExactly) {
  for (const char* algorithm : kAlgorithms) {
    CHost unbroken(algorithm), resumed(algorithm, {{"seed", "5"}});
    unbroken.train(7);
    unbroken.saved("midway");
    resumed.act();  // Loading ends a step that was begun.
    EXPECT_OK(pullback_agent_load(resumed.agent, "midway"));
    resumed.observations = unbroken.observations;
    unbroken.train(10);
    resumed.train(10);
    EXPECT_TRUE(resumed.saved() == unbroken.saved()) << algorithm;
  }
}

TEST_F(CApi, OptionsMeanWhatTheyDoInCpp) {
  CHost host("ppo",
             {{"seed", "3"}, {"hidden", "5,6"}, {"Activation", "relu"}, {"normalize_rewards", "false"}});
  EXPECT_OK(pullback_config_set_number(host.config, "initial_std", 1.0 / 3));
  EXPECT_OK(pullback_config_set_number(host.config, "rollout", 100'000));
  host.recreate();
  save_agent(Ppo({{Box(2), Box(1, -1, 1)}, 2}, {.hidden = {5, 6},
                                                .activation = Activation::relu,
                                                .initial_std = 1.0 / 3,
                                                .rollout = 100'000,
                                                .epochs = 2,
                                                .batch = 4,
                                                .normalize_rewards = false,
                                                .seed = 3}),
             "expected");
  EXPECT_TRUE(host.saved() == contents("expected"));
}

TEST_F(CApi, ThreadsShareUpdatesAndChangeNoBit) {
  const auto running = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const auto before = running();
  CHost::Settings wide{{"hidden", "128,128"}, {"batch", "128"}, {"replay", "128"}};
  CHost alone("td3", wide);
  alone.train(6);
  EXPECT_EQ(running(), before);
  wide["threads"] = "3";
  CHost shared("td3", wide);
  shared.train(6);
  EXPECT_GT(running(), before);
  EXPECT_EQ(shared.saved(), alone.saved());
  EXPECT_EQ(pullback_config_set(shared.config, "threads", "0"), PULLBACK_BAD_ARGUMENT);
}

TEST_F(CApi, ARefusedSettingLeavesTheConfigAsItWas) {
  CHost host("ppo");
  const std::string before = host.saved();
  const float low = 1, high = 0;
  EXPECT_REFUSED(pullback_config_set(host.config, "gama", "0.9"), BAD_ARGUMENT, "did you mean 'gamma'");
  EXPECT_REFUSED(pullback_config_set(host.config, "hidden", "4,0"), BAD_ARGUMENT, "from 1 to");
  EXPECT_REFUSED(pullback_config_set(host.config, "envs", "0"), BAD_ARGUMENT, "from 1 to");
  EXPECT_REFUSED(pullback_config_set(host.config, "lr", "0,5"), BAD_ARGUMENT, "a number");
  EXPECT_REFUSED(pullback_config_set(host.config, "lr", std::string(100'000, '[').c_str()), BAD_ARGUMENT,
                 "a number");
  for (const double wrong : {2.5, -1.0, 1e300, double{NAN}, double{INFINITY}})
    EXPECT_REFUSED(pullback_config_set_number(host.config, "rollout", wrong), BAD_ARGUMENT, "rollout");
  EXPECT_REFUSED(pullback_config_set_continuous(host.config, &low, &high, 1), BAD_ARGUMENT, "bounds [1, 0]");
  for (const size_t size : {size_t{0}, SIZE_MAX}) {
    EXPECT_REFUSED(pullback_config_set_continuous(host.config, &high, &low, size), BAD_ARGUMENT, "size");
    EXPECT_REFUSED(pullback_config_set_discrete(host.config, size), BAD_ARGUMENT, "choices");
  }
  expect_nulls_refused(pullback_config_set, host.config, "seed", "1");
  expect_nulls_refused(pullback_config_set_number, host.config, "seed", 1);
  expect_nulls_refused(pullback_config_set_continuous, host.config, &high, &low, 1);
  expect_nulls_refused(pullback_config_set_discrete, host.config, 2);
  host.recreate();
  EXPECT_TRUE(host.saved() == before);
}

TEST_F(CApi, AHandleThatCannotBeMadeIsNull) {
  const CHost host("ppo");
  pullback_config* config = host.config;
  pullback_agent* agent = host.agent;
  EXPECT_REFUSED(pullback_config_create("pop", 1, &config), BAD_ARGUMENT, "did you mean 'ppo'");
  EXPECT_EQ(config, nullptr);
  EXPECT_REFUSED(pullback_config_create("maml", 1, &config), BAD_ARGUMENT, "are ppo, ddpg, td3, sac.");
  EXPECT_REFUSED(pullback_config_create("ppo", SIZE_MAX, &config), BAD_ARGUMENT, "size");
  expect_nulls_refused(pullback_config_create, "ppo", 1, &config);

  EXPECT_OK(pullback_config_create("td3", 1000, &config));
  EXPECT_REFUSED(pullback_agent_create(config, &agent), BAD_ARGUMENT, "no actions");
  EXPECT_EQ(agent, nullptr);
  EXPECT_OK(pullback_config_set_discrete(config, 2));
  EXPECT_REFUSED(pullback_agent_create(config, &agent), BAD_ARGUMENT, "continuous actions");
  const float low = 0, high = 1;
  EXPECT_OK(pullback_config_set_continuous(config, &low, &high, 1));
  EXPECT_OK(pullback_config_set_number(config, "replay", 1e10));
  EXPECT_REFUSED(pullback_agent_create(config, &agent), BAD_ARGUMENT, "GB of memory");
  expect_nulls_refused(pullback_agent_create, config, &agent);
  pullback_config_destroy(config);

  pullback_config_destroy(nullptr);
  pullback_agent_destroy(nullptr);
  pullback_policy_destroy(nullptr);
}

TEST_F(CApi, AScheduleMustBeToldTheProgressAndThenFollowsIt) {
  CHost host("ppo", {{"rollout", "1"}, {"lr", "[0.1, 0]"}});
  host.act();
  host.observe();
  const std::string before = host.saved("before");
  EXPECT_REFUSED(pullback_agent_update(host.agent), OUT_OF_ORDER, "lr has a schedule");
  EXPECT_TRUE(host.saved() == before);
  for (const double progress : {0.5, 1.0}) {
    EXPECT_OK(pullback_agent_load(host.agent, "before"));
    EXPECT_OK(pullback_agent_set_progress(host.agent, progress));
    EXPECT_OK(pullback_agent_update(host.agent));
    host.saved("after");
    EXPECT_EQ(values(stored_tensors(Policy::load("after"))["0.weight"]) ==
                  values(stored_tensors(Policy::load("before"))["0.weight"]),
              progress == 1);
  }
}

TEST_F(CApi, AnAgentThatDivergesSaysSoAndCanBeLoadedAgain) {
  CHost host("ddpg", {{"warmup", "0"}});
  host.saved("sound");
  host.act();
  host.steps[0].reward = host.steps[1].reward = 3e38;
  host.observe();
  EXPECT_REFUSED(pullback_agent_update(host.agent), NOT_FINITE, "critic_loss");
  host.saved("diverged");
  EXPECT_NO_THROW(Policy::load("diverged")) << "its weights must be finite";
  EXPECT_OK(pullback_agent_load(host.agent, "sound"));
  host.train(4);
}

TEST_F(CApi, GivesMetricsByName) {
  using Metrics = std::map<std::string, double>;
  CHost host("choosing ppo");
  host.train(4);
  Metrics metrics;
  const auto note = [](void* all, const char* name, double value) {
    (*static_cast<Metrics*>(all))[name] = value;
  };
  EXPECT_OK(pullback_agent_take_metrics(host.agent, note, &metrics));
  EXPECT_NEAR(metrics.at("entropy"), std::log(3), 0.01) << "a new policy is nearly uniform";
  EXPECT_OK(pullback_agent_take_metrics(host.agent, note, &metrics));
  EXPECT_TRUE(std::isnan(metrics.at("entropy")));
}

TEST_F(CApi, ActingAndObservingAllocateNothingOnceWarm) {
  for (const char* algorithm : kAlgorithms) {
    CHost host(algorithm);
    host.train(16);
    EXPECT_EQ(allocations_in([&] {
                host.act();
                host.observe();
                host.ready();
              }),
              0)
        << algorithm;
  }
}

TEST_F(CApi, RunsAPolicy) {
  // The action is 2 x - y + 1, within 5 of 0.
  PlainPolicy{{{{0.4F, -0.2F}, {0.2F}}}, Activation::relu, Box(1, -5, 5)}.policy().save("policy");
  const std::string bytes = contents("policy");
  pullback_policy *from_file = nullptr, *from_bytes = nullptr;
  expect_nulls_refused(pullback_policy_load, "policy", &from_file);
  expect_nulls_refused(pullback_policy_from_bytes, bytes.data(), bytes.size(), &from_bytes);
  EXPECT_OK(pullback_policy_load("policy", &from_file));
  EXPECT_OK(pullback_policy_from_bytes(bytes.data(), bytes.size(), &from_bytes));
  for (pullback_policy* policy : {from_file, from_bytes}) {
    size_t observation_size = 0, action_size = 0;
    const float observations[] = {1, 2, 9, 0, NAN, 0};
    std::vector<float> actions(3);
    expect_nulls_refused(pullback_policy_sizes, policy, &observation_size, &action_size);
    expect_nulls_refused(pullback_policy_act, policy, observations, 2, actions.data(), 1);
    expect_nulls_refused(pullback_policy_save, policy, "unwritten");
    EXPECT_REFUSED(pullback_policy_act(policy, observations, 4, actions.data(), 1), BAD_ARGUMENT,
                   "are 4 and 1");
    EXPECT_REFUSED(pullback_policy_act(policy, observations, SIZE_MAX - 1, actions.data(), SIZE_MAX),
                   BAD_ARGUMENT, "no array");
    EXPECT_REFUSED(pullback_policy_act(policy, observations, 6, actions.data(), 3), NOT_FINITE, "NaN");
    EXPECT_REFUSED(pullback_policy_save(policy, "missing/folder"), BAD_FILE, "missing/folder");
    EXPECT_OK(pullback_policy_sizes(policy, &observation_size, &action_size));
    EXPECT_EQ(std::pair(observation_size, action_size), std::pair(size_t{2}, size_t{1}));
    EXPECT_EQ(
        allocations_in([&] { EXPECT_OK(pullback_policy_act(policy, observations, 4, actions.data(), 2)); }),
        0);
    EXPECT_TRUE(close(tensor(actions), {1, 5, 0}, 1e-6));
    pullback_policy_destroy(policy);
  }
}

TEST_F(CApi, RefusesAPolicyThatIsCutOrChangedAtAnyByte) {
  PlainPolicy{{{{1, 2}, {3}}}, Activation::relu, Box(1, -5, 5)}.policy().save("policy");
  const std::string sound = contents("policy");
  for (size_t at = 0; at < sound.size(); ++at) {
    std::string changed = sound;
    changed[at] = static_cast<char>(changed[at] ^ (1 << at % 8));
    for (const std::string& bytes : {changed, sound.substr(0, at)}) {
      pullback_policy* policy = nullptr;
      EXPECT_REFUSED(pullback_policy_from_bytes(bytes.data(), bytes.size(), &policy), BAD_FILE, "in memory")
          << at;
      EXPECT_EQ(policy, nullptr);
    }
  }
}

TEST_F(CApi, AHostCanTakeOverFromARun) {
  Envs counters = scripted(3);
  Ppo trained(counters.spec(), {.hidden = {4}, .rollout = 2}),
      hosted(counters.spec(), {.hidden = {4}, .rollout = 2, .seed = 1});
  train(trained, counters, {.steps = 4, .out = "run"});
  load_agent(hosted, "run");
  for (const auto& [name, value] : trained.learned())
    EXPECT_TRUE(identical(hosted.learned()[name], value)) << name;
  EXPECT_EQ(hosted.updates(), trained.updates());
}

TEST_F(CApi, TrainsAndActsWithMemoryAnImageButtonsAndMasks) {
  pullback_config* config = nullptr;
  pullback_agent* agent = nullptr;
  pullback_policy* policy = nullptr;
  const size_t choices[] = {3, 2};
  EXPECT_OK(pullback_config_create("ppo", 4 * 4 + 1, &config));
  EXPECT_OK(pullback_config_set_image(config, 4, 4, 1));
  EXPECT_OK(pullback_config_set_multi_discrete(config, choices, 2));
  EXPECT_OK(pullback_config_set_masked(config));
  for (const char* option : {"memory", "rollout", "hidden"})
    EXPECT_OK(pullback_config_set(config, option, "4"));
  EXPECT_OK(pullback_config_set(config, "envs", "1"));
  EXPECT_OK(pullback_agent_create(config, &agent));

  std::array<float, 22> row{7, 255, 0, 31};
  row[16] = -0.5;
  row[19] = row[20] = 1;
  const std::array<float, 2> only_allowed{2, 0};
  std::array<float, 2> action{};
  for (int step = 0; step < 4; ++step) {
    const pullback_step outcome{1, 0, 0};
    EXPECT_OK(pullback_agent_act(agent, row.data(), row.size(), action.data(), 2));
    EXPECT_EQ(action, only_allowed);
    EXPECT_OK(pullback_agent_observe(agent, &outcome, 1, row.data(), row.size()));
  }
  EXPECT_OK(pullback_agent_update(agent));
  EXPECT_OK(pullback_agent_policy(agent, &policy));

  size_t state_size = 0;
  EXPECT_OK(pullback_policy_state_size(policy, &state_size));
  std::vector<float> state(state_size);
  EXPECT_OK(pullback_policy_step(policy, row.data(), row.size(), state.data(), 4, action.data(), 2));
  EXPECT_EQ(action, only_allowed);
  EXPECT_NE(state, std::vector<float>(4));
  EXPECT_REFUSED(pullback_policy_step(policy, row.data(), row.size(), state.data(), 3, action.data(), 2),
                 BAD_ARGUMENT, "state");
  EXPECT_REFUSED(pullback_policy_act(policy, row.data(), row.size(), action.data(), 2), BAD_ARGUMENT,
                 "pullback_policy_step");
  row[19] = 0;
  EXPECT_REFUSED(pullback_agent_act(agent, row.data(), row.size(), action.data(), 2), BAD_ARGUMENT, "mask");
  pullback_policy_destroy(policy);
  pullback_agent_destroy(agent);
  pullback_config_destroy(config);
}

}  // namespace
}  // namespace pullback::test
