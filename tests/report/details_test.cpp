#include <set>

#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/frame.h>
#include <pullback/runs/run.h>
#include <pullback/tests/envs/scripted.h>
#include <pullback/tests/report/pages.h>
#include <pullback/walker/walker.h>

namespace pullback::test {
namespace {

using Details = InScratchFolder;
using nlohmann::json;

/// A user's own environment: a ball that rolls one unit a step, whatever the agent does, and earns 2.
struct Ball {
  int64_t limit = 3;
  void (*decorate)(Frame&, int x) = [](Frame&, int) {};
  int lost_at = -1;  ///< Where its observation is NaN
  int x = 0;

  Spec spec() const { return {.observation = Box(1), .action = Box(1, -1, 1), .max_steps = limit}; }
  void reset(Rng& rng, Out observation) {
    x = 0;
    observation[0] = static_cast<float>(rng.uniform());
  }
  Step step(In, Rng& rng, Out observation) {
    observation[0] = ++x == lost_at ? NAN : static_cast<float>(rng.uniform());
    return {2};
  }
  void draw(Frame& frame) const {
    frame.width = frame.height = 10;
    frame.line({{0, -1}, {5, -1}}, 0, Ink::scenery);
    frame.circle({static_cast<double>(x), 0}, 0.5);
    decorate(frame, x);
  }
};

Progress train_on(Ball ball, TrainOptions options = {.steps = 16, .out = "run"}) {
  Envs balls = envs([&] { return ball; }, 2);
  Ppo ppo(balls.spec(), {.hidden = {4}, .rollout = 4, .epochs = 1, .batch = 8});
  options.guards = false;
  return train(ppo, balls, options);
}

json exhibits_in(const char* page = "run/report.html") { return data_in(page, "exhibits"); }

void run_briefly(const char* algorithm, const char* environment, const std::vector<std::string>& settings) {
  Config config(algorithm, environment);
  config.set_all(settings);
  config.set_all({"steps=1", "hidden=4", "guards=false"});
  EXPECT_TRUE(start_run(config, "run", {}, {}).progress.warnings.empty());
}

TEST_F(Details, ShowAUsersEpisodeAndStoreItsSceneryOnce) {
  train_on({});
  const json shown = exhibits_in();
  EXPECT_EQ(shown["scenes"][0]["film"]["frames"], json::parse(R"([
      [0, 0, [0, 0, 1000, 1000], [], 2, [0, 0, 3, 0, 0, -100, 500, -100], [1, 1, 0, 50, 0, 0]],
      [1, 2, [0, 0, 1000, 1000], [], 2, [1, 1, 0, 50, 100, 0]],
      [2, 4, [0, 0, 1000, 1000], [], 2, [1, 1, 0, 50, 200, 0]],
      [3, 6, [0, 0, 1000, 1000], [], 2, [1, 1, 0, 50, 300, 0]]])"));
  EXPECT_EQ(shown["losses"][0]["paths"].size(), 4 * 9);  // Terms by weights
  // No other program can make this environment, so a new report keeps what the first one showed.
  EXPECT_TRUE(write_report({"run"}, "copy.html").empty());
  EXPECT_EQ(exhibits_in("copy.html"), shown);
}

TEST_F(Details, OfAnEndlessBusyEpisodeStaySmall) {
  train_on({.limit = 0, .decorate = [](Frame& frame, int x) {
              frame.line(std::vector<Point>(100, {-1.0 * x, -1e9}));
            }});
  const json film = exhibits_in()["scenes"][0]["film"];
  EXPECT_EQ(film["is_whole"], false);
  EXPECT_EQ(film["frames"].back()[0], 4000);
  EXPECT_GT(film["frames"].size(), 100);
  EXPECT_LT(std::filesystem::file_size("run/report.html"), 700'000);
}

TEST_F(Details, LeaveNoTraceInTraining) {
  const auto trained = [](bool is_ppo, bool report) {
    Envs pendulums = built_in_environment("Pendulum-v1").make(2);
    Ppo ppo(pendulums.spec(), {.hidden = {4}, .rollout = 8, .epochs = 2, .batch = 4});
    Ddpg ddpg(pendulums.spec(), td3({.hidden = {4}, .replay = 64, .warmup = 8, .batch = 4}));
    Agent& agent = is_ppo ? static_cast<Agent&>(ppo) : ddpg;
    const std::string name = text(is_ppo, report);
    train(agent, pendulums, {.steps = 32, .out = name, .report = report});
    EXPECT_EQ(exists(report_path(name)), report);
    train(agent, pendulums, {.steps = 32, .out = name + " later", .report = false});
    return name + " later";
  };
  for (const bool is_ppo : {true, false})
    EXPECT_TRUE(same_run(trained(is_ppo, true), trained(is_ppo, false)));
}

TEST_F(Details, ThatFailCostOnlyAWarning) {
  const Progress progress = train_on({.decorate = [](Frame& frame, int) { frame.circle({NAN, 0}, 1); }});
  EXPECT_EQ(progress.warnings,
            std::vector<std::string>{"the report shows no episode: a frame has the coordinate nan"});
  EXPECT_EQ(exhibits_in()["notes"], progress.warnings);
  EXPECT_EQ(exhibits_in()["losses"].size(), 1);

  const auto block = [] { std::filesystem::create_directories("blocked/report.html/inside"); };
  const Progress blocked = train_on({}, {.steps = 16, .out = "blocked", .on_start = block});
  ASSERT_EQ(blocked.warnings.size(), 1);
  EXPECT_NE(blocked.warnings[0].find("blocked/report.html"), std::string::npos);
  EXPECT_EQ(contents("blocked/metrics.csv"), contents("run/metrics.csv"));
}

TEST_F(Details, SayWhyAnEpisodeCannotBeShown) {
  const auto warns = [](const Ball& ball, const std::string& cause) {
    std::filesystem::remove_all("run");
    EXPECT_EQ(train_on(ball).warnings, std::vector{"the report shows no episode: " + cause});
  };
  const std::string empty = "a frame's width, height and seconds must be above 0";
  warns({.decorate = [](Frame& frame, int) { frame.width = 0; }}, empty);
  warns({.decorate = [](Frame& frame, int) { frame.height = NAN; }}, empty);
  warns({.decorate = [](Frame& frame, int) { frame.seconds = -1; }}, empty);
  // Training ends before any ball gets so far.
  warns({.limit = 30, .lost_at = 20}, "the observation of environment 0 at step 20 of its episode is nan");
}

TEST_F(Details, FollowARunThatIsInterruptedAndResumed) {
  const std::atomic<bool> stop = true;
  train_on({}, {.steps = 16, .out = "run", .stop = &stop});
  const std::string interrupted = contents("run/report.html");
  EXPECT_EQ(exhibits_in()["steps"], 8);
  EXPECT_EQ(exhibits_in()["losses"].size(), 1);
  const TrainOptions resume{.steps = 16, .out = "run", .resume = true};
  train_on({}, resume);
  const std::string finished = contents("run/report.html");
  EXPECT_EQ(exhibits_in()["steps"], 16);
  train_on({}, resume);
  EXPECT_EQ(contents("run/report.html"), finished);

  write("run/report.html", interrupted);  // As after a kill just past the last checkpoint
  train_on({}, resume);
  EXPECT_EQ(exhibits_in()["steps"], 16);
}

TEST_F(Details, SayWhyARunFailed) {
  Envs broken = scripted(
      0, [](int count, Out, Step& step) { step.reward = count > 4 ? NAN : 1; }, 2);
  Ppo ppo(broken.spec(), {.hidden = {4}, .rollout = 4, .epochs = 1, .batch = 8});
  EXPECT_THROW(train(ppo, broken, {.steps = 100, .out = "run", .log_every = 1}), NonFiniteError);
  EXPECT_NE(exhibits_in()["warnings"].back().get<std::string>().find("the reward of environment 0"),
            std::string::npos);
  EXPECT_EQ(data_in("run/report.html", "groups")[0]["steps"], json({8}));
}

TEST_F(Details, OfMamlAreItsAdaptationAndPaths) {
  run_briefly("maml", "Navigation2D", {"tasks=1", "episodes=2", "test_episodes=2"});
  const json shown = exhibits_in();
  EXPECT_EQ(shown["adaptation"]["mean"].size(), 4);
  ASSERT_EQ(shown["scenes"].size(), 4);
  for (const json& scene : shown["scenes"]) {
    EXPECT_NE(scene["film"], scene["unadapted"]);
    // Each reward is minus the distance to the goal, and the view is 1.3 wide.
    const json first = scene["film"]["frames"][1];
    const auto gap = [&](int axis) {
      return first[3][axis].get<double>() * 1.3e-3 - scene["task"][axis].get<double>();
    };
    EXPECT_NEAR(first[1].get<double>(), -std::hypot(gap(0), gap(1)), 2e-3);
  }
}

TEST_F(Details, OfSpdlAreItsTargetAndComeBackFromTheCheckpoint) {
  run_briefly(
      "spdl", "PointMass2D",
      {"envs=2", "rollout=8", "batch=16", "epochs=1", "target_task_mean=1,2", "target_task_variance=4,9"});
  const json shown = exhibits_in();
  EXPECT_EQ(shown["target"],
            json::parse(R"({"low": [-4, 0.5], "high": [4, 8], "mean": [1, 2], "deviation": [2, 3]})"));
  EXPECT_EQ(shown["scenes"][0]["task"], json({1, 2}));

  write("run/report.html", "damaged");
  EXPECT_TRUE(write_report({"run"}, "run/report.html").empty());
  EXPECT_EQ(exhibits_in()["scenes"], shown["scenes"]);
  EXPECT_FALSE(exhibits_in()["losses"].empty());

  write("run/report.html", "damaged");
  write("run/checkpoint.safetensors", "damaged");
  EXPECT_NE(write_report({"run"}, "run/report.html").at(0).find("checkpoint.safetensors"), std::string::npos);
}

TEST(Drawings, KeepTheAgentInView) {
  offer_walker();
  for (const BuiltInEnvironment& type : built_in_environments()) {
    std::unique_ptr<detail::AnyEnvironment> environment;
    try {
      environment = type.make_one();
    } catch (const InputError&) {
      continue;  // A build without Box2D
    }
    ASSERT_EQ(environment->can_draw(), type.name != "Bandit");
    if (!environment->can_draw()) continue;
    const Spec spec = environment->spec();
    std::vector<float> observed(spec.observation.size());
    const Out observation(observed.data(), spec.observation.size());
    Rng rng(1);
    environment->reset(rng, observation);
    std::set<double> places;
    for (int steps = 0; steps < 50; ++steps) {
      Frame frame;
      double place = 0;
      environment->draw(frame);
      for (const Frame::Figure& figure : frame.figures()) {
        for (const auto [x, y] : figure.ink == Ink::agent ? figure.points : std::vector<Point>()) {
          EXPECT_LT(std::abs(x - frame.centre.x), frame.width / 2) << type.name;
          EXPECT_LT(std::abs(y - frame.centre.y), frame.height / 2) << type.name;
          place = x;
        }
      }
      places.insert(place);
      const std::vector<float> most(spec.action.high.begin(), spec.action.high.end());
      if (environment->step({most.data(), spec.action.size()}, rng, observation).terminated) break;
    }
    EXPECT_GT(places.size(), 1) << type.name << " does not move";
  }
}

}  // namespace
}  // namespace pullback::test
