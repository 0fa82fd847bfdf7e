#include <set>

#include <pullback/engine/rng.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/config/config.h>
#include <pullback/runs/config/presets.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using ConfigFile = InScratchFolder;

Config pendulum() { return {"ppo", "Pendulum-v1"}; }

Config with_setting(const std::string& assignment) {
  Config config = pendulum();
  config.set(assignment);
  return config;
}

Config with_file(const std::string& toml) {
  Config config = pendulum();
  config.merge(write("my.toml", toml));
  return config;
}

/// A setting's value, as config.toml would give it.
std::string value_of(const Config& config, const std::string& name) {
  const std::string toml = config.to_toml(), start = '\n' + name + " = ";
  const size_t first = toml.find(start) + start.size();
  return toml.substr(first, toml.find("  #", first) - first);
}

TEST(Config, AStudentTakesNothingFromThePresetOfOneChosenBefore) {
  register_preset({"spdl", "Own", "steps = 7"});
  register_preset({"spdl ppo", "Own", "steps = 8\ntest_episodes = 3"});
  register_preset({"spdl sac", "Own", "steps = 9\ntest_every = 5"});
  Config config("spdl", "python.Own");
  config.set("test_episodes=4");
  for (const auto& [student, steps] : {std::pair("ddpg", 7), {"sac", 9}, {"td3", 7}, {"ppo", 8}}) {
    config.set(text("student=", student));
    EXPECT_EQ(config.steps, steps) << student;
    EXPECT_EQ(value_of(config, "test_every") == "5", steps == 9) << student;
    EXPECT_EQ(value_of(config, "test_episodes"), "4") << student;
  }
}

TEST(Config, NamesTheNearestAlgorithmEnvironmentOptionAndChoice) {
  EXPECT_TRUE(throws<InputError>([] { Config("ppo2", "Pendulum-v1"); }, {"algorithm 'ppo2'", "mean 'ppo'"}));
  EXPECT_TRUE(throws<InputError>([] { Config("ppo", "CartPole-v0"); }, {"mean 'CartPole-v1'"}));
  EXPECT_TRUE(throws<InputError>([] { with_setting("gama=1"); }, {"option 'gama'", "mean 'gamma'"}));
  EXPECT_TRUE(throws<InputError>([] { with_setting("max-norm=1"); }, {"mean 'max_norm'"}));
  EXPECT_TRUE(throws<InputError>([] { with_setting("activation=gelu"); }, {"activation", "mean 'relu'"}));
}

TEST_F(ConfigFile, NamesAnEnvironmentFromPythonButCannotMakeItAlone) {
  Config config = Config::load(write("my.toml", Config("ppo", "python.Hopper-v5").to_toml()));
  EXPECT_FALSE(config.is_built_in());
  EXPECT_TRUE(throws<InputError>([&] { config.environment_type().spec(); }, {"Hopper-v5", "pullback.load"}));
  config.supply(pendulum().environment_type());
  EXPECT_EQ(config.environment_type().spec().max_steps, 200);
  EXPECT_EQ(value_of(Config("ppo", "python.Pendulum-v1"), "gamma"), value_of(pendulum(), "gamma"));
  EXPECT_NE(value_of(config, "gamma"), value_of(pendulum(), "gamma"));
  EXPECT_TRUE(throws<InputError>([] { Config("ppo", "python.a\"b"); }, {"only letters"}));
}

/// Only its spaces are ever looked at.
struct Described {
  Spec given;

  Spec spec() const { return given; }
  static void reset(Rng&, Out) {}
  static Step step(In, Rng&, Out) { return {}; }
};

TEST(Config, GeneralDefaultsFollowFromTheSpacesInAnyLanguage) {
  const Space numbers = Box(2, -1, 1), image = Box({8, 8, 1}, {0}, {255}, "uint8");
  const auto settings = [](const Config& config) {
    const std::string toml = config.to_toml();
    return toml.substr(toml.find("\nseed"));
  };
  std::map<std::string, std::set<std::string>> by_kind;
  int count = 0;
  for (const auto& [kind, spec] : std::vector<std::pair<std::string, Spec>>{
           {"continuous", {numbers, numbers}},
           {"continuous", {image, numbers}},
           {"discrete", {numbers, Discrete(3)}},
           {"discrete", {Discrete(3), MultiBinary(2)}},
           {"images", {image, Discrete(3)}},
           {"images", {Tuple({numbers, image}), MultiDiscrete({2, 3})}}}) {
    const std::string name = text("Described", ++count);
    register_environment(named_environment(name, "", [given = spec] { return Described{given}; }));
    const Config own("ppo", name);
    EXPECT_TRUE(value_of(own, "lr").ends_with(", 0.0]")) << name;
    by_kind[kind].insert({settings(own), settings(Config("ppo", "python." + name, spec))});
  }
  std::set<std::string> all;
  for (const auto& [kind, found] : by_kind) {
    EXPECT_EQ(found.size(), 1) << kind;
    all.insert(found.begin(), found.end());
  }
  EXPECT_EQ(all.size(), 3);
}

TEST(Config, EveryPresetForMujocoIsValid) {
  for (const char* algorithm : {"ppo", "sac"}) {
    for (const char* task : {"Ant", "HalfCheetah", "Hopper", "Humanoid", "Walker2d"})
      EXPECT_GT(Config(algorithm, text("python.", task, "-v5")).steps,
                Config(algorithm, "python.Mine").steps);
  }
}

TEST(Config, TakesValuesAsPeopleTypeThem) {
  for (const auto& [assignment, name, expected] :
       std::vector<std::array<const char*, 3>>{{"steps=1e6", "steps", "1000000"},
                                               {"steps=2_500", "steps", "2500"},
                                               {"steps=4294968296", "steps", "4294968296"},
                                               {"seed=9223372036854775807", "seed", "9223372036854775807"},
                                               {" Gamma = 1 ", "gamma", "1.0"},
                                               {"gamma=.25", "gamma", "0.25"},
                                               {"lr=[1e-3, 0]", "lr", "[0.001, 0.0]"},
                                               {"hidden=32,16", "hidden", "[32, 16]"},
                                               {"hidden=[32, 16]", "hidden", "[32, 16]"},
                                               {"hidden=32", "hidden", "[32]"},
                                               {"hidden=[]", "hidden", "[]"},
                                               {"activation=ReLU", "activation", "\"relu\""},
                                               {"activation='tanh'", "activation", "\"tanh\""},
                                               {"guards=False", "guards", "false"},
                                               {"shared_network=true", "shared_network", "true"}}) {
    EXPECT_EQ(value_of(with_setting(assignment), name), expected) << assignment;
  }
}

TEST(Config, RefusesValuesWithWhatItExpected) {
  for (const auto& refusal :
       std::vector<std::array<const char*, 2>>{{"gamma=1.01", "from 0 to 1"},
                                               {"gamma=nan", "from 0 to 1"},
                                               {"gamma=true", "a number"},
                                               {"gamma=.", "a number"},
                                               {"gamma=", "a number"},
                                               {"gamma=1\nlambda=1", "a number"},
                                               {"initial_std=0", "above 0"},
                                               {"lr=inf", "at least 0"},
                                               {"lr=[1, 2, 3]", "[first, last]"},
                                               {"clip=0,2", "a number or [first, last]"},
                                               {"steps=1.5", "whole number"},
                                               {"steps=1,000", "whole number"},
                                               {"steps=1e30", "whole number"},
                                               {"seed=-1", "at least 0"},
                                               {"hidden=64,0", "from 1 to"},
                                               {"hidden=", "a list"},
                                               {"hidden=64x64", "a list"},
                                               {"shared_network=1", "true or false"},
                                               {"gamma", "KEY=VALUE"}}) {
    EXPECT_TRUE(throws<InputError>([&] { with_setting(refusal[0]); }, {refusal[0], refusal[1]}));
  }
}

TEST_F(ConfigFile, ReadsBackExactlyWhatItWrote) {
  Config config("PPO", "cartpole-v1");
  for (const char* setting :
       {"gamma=0.30000000000000004", "lr=[1e-300, 1e22]", "max_norm=100000", "hidden=[]", "activation=relu",
        "seed=9007199254740993", "normalize_rewards=false"}) {
    config.set(setting);
  }
  const Config loaded = Config::load(write("config.toml", config.to_toml()));
  EXPECT_EQ(loaded.to_toml(), config.to_toml());
  EXPECT_EQ(loaded.environment(), "CartPole-v1");
  EXPECT_EQ(loaded.seed, 9007199254740993);
  EXPECT_EQ(std::stod(value_of(loaded, "gamma")), 0.1 + 0.2);
}

TEST_F(ConfigFile, IsReadAsEditorsSaveIt) {
  for (const char* toml : {"steps = 1e6\nenvs = 3", "\xEF\xBB\xBFsteps = 1_000_000\r\nenvs = 3\r\n",
                           "\n\tSTEPS=1000000 # caf\xC3\xA9\n# caf\xE9...\n  Envs = 3.0  \n\n",
                           "Environment = 'CartPole-v1'\nALGORITHM = 'PPO'\nsteps = 1e6\n\"envs\" = 3\n"}) {
    const Config config = with_file(toml);
    EXPECT_EQ(config.steps, 1'000'000) << toml;
    EXPECT_NE(config.to_toml().find("\nenvs = 3 "), std::string::npos) << toml;
    EXPECT_EQ(config.environment(), "Pendulum-v1");
  }
}

TEST_F(ConfigFile, FaultsComeWithTheFileAndLine) {
  for (const auto& fault :
       std::vector<std::array<const char*, 2>>{{"gama = 1", "mean 'gamma'"},
                                               {"gamma = 2", "from 0 to 1"},
                                               {"gamma = '1'", "a number, from 0 to 1, not text"},
                                               {"gamma 1", "expected '='"},
                                               {"seed = 2", "redefine"},
                                               {"[ppo]", "unknown option 'ppo'"},
                                               {"algorithm = 'ddpg'", "for ddpg, not ppo"},
                                               {"environment = 'Pendulm'", "mean 'Pendulum-v1'"},
                                               {"\xCE\xB3 = 1", "ASCII"},
                                               {"gamma =\xC2\xA0"
                                                "1",
                                                "ASCII"},
                                               {"# note\rgamma = 1", "\\r"}}) {
    EXPECT_TRUE(throws<InputError>([&] { with_file(text("# A note\nseed = 1\n", fault[0], '\n')); },
                                   {"my.toml:3: ", fault[1]}));
  }
  EXPECT_TRUE(throws<InputError>([] { with_file("gamma = 1\nGamma = 0"); }, {"set twice"}));
  EXPECT_TRUE(throws<InputError>([] { Config::load(write("my.toml", "seed = 1")); }, {"does not name"}));
  EXPECT_TRUE(throws<InputError>([] { Config::load("absent.toml"); }, {"absent.toml"}));
  EXPECT_TRUE(throws<InputError>([] { Config::load("."); }, {"folder"}));
}

TEST_F(ConfigFile, DeepOrHugeFilesAreRefused) {
  std::string dotted = "a";
  while (std::ssize(dotted) < kMaxConfigBytes - 20) dotted += ".a";
  for (const std::string& toml : {dotted + " = 1", '[' + dotted + ']', "a = " + std::string(60'000, '[')})
    EXPECT_TRUE(throws<InputError>([&] { with_file(toml); }, {"my.toml:1: "}));
  EXPECT_TRUE(throws<InputError>([&] { with_setting("lr={" + dotted + "=1}"); }, {"lr must be"}));
  EXPECT_TRUE(throws<InputError>([] { with_file(std::string(kMaxConfigBytes + 1, '\n')); }, {"limit"}));
}

TEST_F(ConfigFile, RandomTextIsRefusedWithoutACrash) {
  const std::vector<std::string> pieces{"[", "]",  "{",          "}", "=",        ",",    ".",   "\"",
                                        "'", "\\", "\n",         " ", "a",        "1",    "e",   "-",
                                        ":", "0x", "2020-01-01", "T", "\xC3\xA9", "a = ", {'\0'}};
  Rng rng(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::string toml = trial % 2 == 0 ? "unknown = 1\n" : "unknown = ";
    for (int64_t left = rng.integer(8); left >= 0; --left) toml += pieces[rng.integer(std::ssize(pieces))];
    EXPECT_TRUE(throws<InputError>([&] { with_file(toml); }, {"my.toml:"})) << toml;
  }
}

}  // namespace
}  // namespace pullback::test
