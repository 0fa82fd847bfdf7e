#include <iomanip>

#include <pullback/engine/support/names.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/support/tasks.h>
#include <pullback/tests/envs/scripted.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

/// For each step: from, to, reward, terminated, truncated.
using Transitions = std::vector<std::vector<double>>;

Transitions play(Envs& batch, int steps) {
  Transitions transitions;
  for (int step = 0; step < steps; ++step) {
    const double from = batch.observations().item();
    const Outcome& outcome = batch.step(zeros({1, 1}));
    transitions.push_back({from, outcome.next_observations.item(), outcome.rewards.item(),
                           outcome.terminated.item(), outcome.truncated.item()});
  }
  return transitions;
}

Envs cart_poles(int64_t count, uint64_t seed) {
  return built_in_environment("CartPole-v1").make(count, {.seed = seed});
}

Tensor after_pushing_left(Envs& batch, int steps) {
  for (int step = 0; step < steps; ++step) batch.step(zeros({batch.spec().count, 1}));
  return batch.observations();
}

TEST(Envs, ResettingAddsNoFalseTransitionAndKeepsTheLastObservation) {
  Envs batch = scripted(2);
  EXPECT_EQ(play(batch, 4),
            (Transitions{{0, 1, 1, 0, 0}, {1, 2, 1, 0, 1}, {0, 1, 1, 0, 0}, {1, 2, 1, 0, 1}}));
}

TEST(Envs, TerminationAtTheTimeLimitIsNotTruncation) {
  Envs batch = scripted(1, [](int, Out, Step& step) { step.terminated = step.truncated = true; });
  EXPECT_EQ(play(batch, 1), (Transitions{{0, 1, 1, 1, 0}}));
}

TEST(Envs, AnEnvironmentWithNoLimitMayTruncateItself) {
  Envs batch = scripted(0, [](int count, Out, Step& step) { step.truncated = count == 2; });
  EXPECT_EQ(play(batch, 3), (Transitions{{0, 1, 1, 0, 0}, {1, 2, 1, 0, 1}, {0, 1, 1, 0, 0}}));
}

TEST(Envs, CountsEachFinishedEpisodeOnce) {
  Envs batch = scripted(3, [](int count, Out, Step& step) { step.reward = count; });
  play(batch, 8);
  const Episodes episodes = batch.take_episodes();
  EXPECT_EQ(episodes.count, 2);
  EXPECT_EQ(episodes.total_return, 12);
  EXPECT_EQ(episodes.total_length, 6);
  EXPECT_EQ(batch.take_episodes().count, 0);
}

TEST(Envs, TensorsThatACallerKeepsDoNotChange) {
  Envs batch = scripted(0);
  const Tensor first = batch.observations();
  const Outcome kept = batch.step(batch.observations());
  play(batch, 3);
  EXPECT_EQ(first.item(), 0);
  EXPECT_EQ(kept.next_observations.item(), 1);
}

TEST(Envs, EachHasItsOwnStreamWhateverTheSizeOfTheBatch) {
  Envs two = cart_poles(2, 1), five = cart_poles(5, 1), reseeded = cart_poles(2, 2);
  const Tensor later = after_pushing_left(two, 30);
  EXPECT_TRUE(identical(slice(after_pushing_left(five, 30), 0, 0, 2), later));
  EXPECT_NE(values(later[0]), values(later[1]));
  EXPECT_NE(values(after_pushing_left(reseeded, 30)[0]), values(later[1]));
  EXPECT_NE(values(reseeded.observations()[0]), values(later[0]));
}

TEST(Envs, RefusesBadActionsBeforeAnyEnvironmentMoves) {
  Envs batch = cart_poles(2, 1), untouched = cart_poles(2, 1);
  const auto give = [&](float action) {
    return [&batch, action] { batch.step(tensor({0.0F, action}, {2, 1})); };
  };
  EXPECT_TRUE(throws([&] { batch.step(zeros({2})); }, {"float32[2, 1]", "float32[2]"}));
  EXPECT_TRUE(throws([&] { batch.step(zeros({2, 1}, DType::int64)); }, {"int64"}));
  for (const float action : {-1.0F, 0.5F, 2.0F})
    EXPECT_TRUE(throws(give(action), {"environment 1", "from 0 to 1"}));
  EXPECT_TRUE(throws<NonFiniteError>(give(NAN), {"action of environment 1"}));
  EXPECT_TRUE(identical(after_pushing_left(batch, 1), after_pushing_left(untouched, 1)));
}

TEST(Envs, SaysWhereAValueStoppedBeingFinite) {
  Envs blind =
      scripted(0, [](int count, Out observation, Step&) { observation[0] = count == 3 ? INFINITY : 0; });
  EXPECT_TRUE(
      throws<NonFiniteError>([&] { play(blind, 5); }, {"observation of environment 0 at step 3", "inf"}));
  Envs rich = scripted(0, [](int, Out, Step& step) { step.reward = 1e300; });
  EXPECT_TRUE(throws<NonFiniteError>([&] { play(rich, 1); }, {"reward", "step 1"}));
}

TEST(Envs, CatchesObservationsThatAreUnwrittenOrOverrun) {
  struct Wider : Scripted {
    static Spec spec() { return {.observation = Box(2), .action = Box(1)}; }
  };
  struct Idle : Scripted {
    static Step step(In, Rng&, Out) { return {}; }
  };
  EXPECT_TRUE(
      throws<NonFiniteError>([] { envs([] { return Wider{}; }, 1); }, {"first observation", "element 1"}));
  Envs idle = envs([] { return Idle{}; }, 1);
  EXPECT_TRUE(throws<NonFiniteError>([&] { play(idle, 1); }, {"observation", "step 1"}));
  Envs overrun = scripted(0, [](int, Out observation, Step&) { observation[1] = 0; });
  EXPECT_TRUE(throws([&] { play(overrun, 1); }, {"element 1", "spec()"}));
}

TEST(Envs, RestoringContinuesEpisodesStreamsAndTotals) {
  Envs original = cart_poles(3, 1), restored = cart_poles(3, 99);
  after_pushing_left(original, 14);
  EXPECT_TRUE(restored.restore(original.save()));
  EXPECT_TRUE(identical(restored.observations(), original.observations()));
  EXPECT_TRUE(identical(after_pushing_left(restored, 40), after_pushing_left(original, 40)));
  const Episodes expected = original.take_episodes(), found = restored.take_episodes();
  EXPECT_GE(expected.count, 9);
  EXPECT_EQ(found.count, expected.count);
  EXPECT_EQ(found.total_return, expected.total_return);
  EXPECT_TRUE(throws([&] { restored.restore(cart_poles(4, 1).save()); }, {"int64["}));
}

TEST(Envs, ThoseThatAreNotPlainBytesRestoreToANewEpisode) {
  Envs original = scripted(2), restored = scripted(2);
  play(original, 1);
  EXPECT_FALSE(restored.restore(original.save()));
  EXPECT_EQ(play(restored, 2), (Transitions{{0, 1, 1, 0, 0}, {1, 2, 1, 0, 1}}));
}

/// Wraps a simulator that lives elsewhere, and so is trivially copyable.
struct Pointing {
  float* position;
  Resume resume = Resume::restart;

  Spec spec() const { return {.observation = Box(1), .action = Box(1), .resume = resume}; }
  void reset(Rng&, Out observation) const { observation[0] = *position = 0; }
  Step step(In, Rng&, Out observation) const {
    observation[0] = ++*position;
    return {};
  }
};

/// The same, by a handle.
struct Handling {
  uintptr_t handle;

  static Spec spec() { return {.observation = Box(1), .action = Box(1)}; }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Pointing pointing() const { return {reinterpret_cast<float*>(handle)}; }
  void reset(Rng& rng, Out observation) const { pointing().reset(rng, observation); }
  Step step(In action, Rng& rng, Out observation) const { return pointing().step(action, rng, observation); }
};

template <class Make>
void expect_a_restart_in_its_own_simulator(Make make) {
  float old_position = 0, new_position = 0;
  Envs original = envs([&] { return make(&old_position); }, 1),
       restored = envs([&] { return make(&new_position); }, 1);
  play(original, 5);
  EXPECT_FALSE(restored.restore(original.save()));
  play(restored, 2);
  EXPECT_EQ(old_position, 5);
  EXPECT_EQ(new_position, 2);
}

TEST(Envs, OneThatHoldsAnAddressIsNeverOverwritten) {
  for (const Resume resume : {Resume::restart, Resume::restore})
    expect_a_restart_in_its_own_simulator([=](float* position) { return Pointing{position, resume}; });
  expect_a_restart_in_its_own_simulator(
      [](float* position) { return Handling{reinterpret_cast<uintptr_t>(position)}; });
  float position = 0;
  EXPECT_TRUE(throws<InputError>(
      [&] {
        envs([&] { return Pointing{&position, Resume::bytes}; }, 1);
      },
      {"holds a pointer"}));
}

TEST(Envs, RestartsRatherThanTakeTheBytesOfAnEnvironmentThatHasSinceGrown) {
  struct Plain {
    static Spec spec() { return {.observation = Box(1), .action = Box(1), .resume = Resume::bytes}; }
    static void reset(Rng&, Out observation) { observation[0] = 0; }
    static Step step(In, Rng&, Out) { return {}; }
  };
  struct Grown : Plain {
    double added = 0;
  };
  const Plain earlier;
  Envs original = envs([&] { return earlier; }, 1), grown = envs([&] { return Grown{earlier}; }, 1);
  EXPECT_FALSE(grown.restore(original.save()));
}

TEST(Envs, AReplayStopsAtTheFirstObservationThatDiffersAndIsBounded) {
  struct Machine : Pointing {
    Step step(In action, Rng& rng, Out observation) const {
      const Step result = Pointing::step(action, rng, observation);
      ++*moves;
      if (*position >= slips_from) observation[0] += 0.5;
      return result;
    }
    void reset(Rng& rng, Out observation) const {
      Pointing::reset(rng, observation);
      if (slips_from == 0) observation[0] += 0.5;
    }
    int* moves;
    float slips_from;
  };
  float position = 0;
  int moves = 0;
  const auto machines = [&](float slips_from) {
    return envs([&] { return Machine{{&position, Resume::replay}, &moves, slips_from}; }, 1);
  };
  Envs original = machines(1e9);
  play(original, 9);
  const Tensors saved = original.save();
  for (const int first_slip : {0, 1, 5, 9, 10}) {
    moves = 0;
    EXPECT_EQ(machines(static_cast<float>(first_slip)).restore(saved), first_slip == 10);
    EXPECT_EQ(moves, std::min(first_slip, 9));
  }
  const Tensor action = zeros({1, 1});
  for (int i = 0; i < 30'000; ++i) original.step(action);
  EXPECT_LT(original.save()["states"].count(), saved["states"].count());
  moves = 0;
  EXPECT_FALSE(machines(1e9).restore(original.save()));
  EXPECT_EQ(moves, 0);
}

/// Sums its task, its actions and its draws, in memory that is not its own bytes.
struct Summing {
  Resume resume = Resume::restore;
  double drift = 0;
  std::vector<double> task_and_sum{0, 0};

  Spec spec() const { return {Box(1), Box(1), /*max_steps=*/5, Box(1, 0, 9), resume}; }
  void set_task(In task) { task_and_sum[0] = task[0]; }
  void reset(Rng& rng, Out observation) {
    observation[0] = static_cast<float>(task_and_sum[1] = rng.uniform());
  }
  Step step(In action, Rng& rng, Out observation) {
    observation[0] =
        static_cast<float>(task_and_sum[1] += task_and_sum[0] + action[0] + rng.uniform() + drift);
    return {};
  }
};

struct SavedSumming : Summing {
  std::string save() const { return text(std::setprecision(17), task_and_sum[0], ' ', task_and_sum[1]); }
  void load(std::string_view saved) {
    std::istringstream(std::string(saved)) >> task_and_sum[0] >> task_and_sum[1];
  }
};

TEST(Envs, ThoseThatSaveThemselvesOrAreReplayableContinueFromEveryStep) {
  for (const EnvironmentType& type : {environment([] { return SavedSumming{}; }),
                                      environment([] { return Summing{.resume = Resume::replay}; })}) {
    Envs unbroken = type.make(2, {.seed = 1}), broken = type.make(2, {.seed = 1});
    for (Envs* batch : {&unbroken, &broken}) batch->start_tasks({{{1, {7}}}});
    for (int step = 0; step < 12; ++step) {
      const Tensors saved = broken.save();
      broken = type.make(2, {.seed = 99});
      ASSERT_TRUE(broken.restore(saved));
      for (Envs* batch : {&unbroken, &broken}) batch->step(full({2, 1}, step));
      ASSERT_TRUE(same_bits(broken.observations(), unbroken.observations())) << step;
    }
  }
}

TEST(Envs, AReplayThatGoesElsewhereStartsANewEpisode) {
  Envs original = envs([] { return Summing{.resume = Resume::replay}; }, 1),
       changed = envs([] { return Summing{.resume = Resume::replay, .drift = 0.01}; }, 1);
  play(original, 2);
  EXPECT_FALSE(changed.restore(original.save()));
  EXPECT_TRUE(changed.is_fresh());
}

TEST(Envs, AReplayNeverTakesADamagedAction) {
  Envs batch = envs([] { return Summing{.resume = Resume::replay}; }, 1);
  play(batch, 3);
  const Tensors damaged = batch.save().map([](const std::string& name, const Tensor& part) {
    if (name != "states") return part;
    std::vector<int64_t> words = part.to_vector<int64_t>();
    words.at(7) = -1;  // The first two actions become NaN.
    return tensor(words);
  });
  EXPECT_TRUE(throws([&] { batch.restore(damaged); }, {"a saved episode holds an invalid action"}));
}

/// The saved bytes of a batch of one, as numbers of one type.
template <class T>
std::vector<double> saved_state(const Envs& batch) {
  const Tensors saved = batch.save();
  std::vector<T> numbers(static_cast<size_t>(saved["state_sizes"].item()) / sizeof(T));
  std::memcpy(numbers.data(), saved["states"].data<int64_t>().data(), numbers.size() * sizeof(T));
  return {numbers.begin(), numbers.end()};
}

Envs in_progress(const char* name, const Task& task = {}) {
  Envs batch = built_in_environment(name).make(1);
  if (!task.empty()) batch.start_tasks({{{0, task}}});
  for (int step = 0; step < 3; ++step) batch.step(ones({1, batch.spec().action.size()}));
  return batch;
}

TEST(SavedEnvs, NameWhatTheBatchKeeps) {
  Envs batch = scripted(3, [](int count, Out, Step& step) { step.reward = 10 * count; });
  play(batch, 5);
  const Tensors saved = batch.save();
  EXPECT_EQ(join(saved.names()),
            "finished.count, finished.total_length, finished.total_return, lengths, observations, returns, "
            "state_sizes, states, streams");
  EXPECT_EQ(saved["finished.count"].item(), 1);
  EXPECT_EQ(saved["finished.total_length"].item(), 3);
  EXPECT_EQ(saved["finished.total_return"].item(), 10 + 20 + 30);
  EXPECT_EQ(saved["lengths"].item(), 2);
  EXPECT_EQ(saved["returns"].item(), 10 + 20);

  const auto key = static_cast<int64_t>(stream_key(0, "environment"));
  EXPECT_EQ(in_progress("Pendulum-v1").save()["streams"].to_vector<int64_t>(),
            (std::vector<int64_t>{key, 2}));
}

// Stored runs depend on these layouts. Each member is recognised by what the environment shows of it.
TEST(SavedEnvs, KeepTheLayoutOfEveryBuiltInEnvironment) {
  const auto shows = [](const Envs& batch, const std::vector<double>& expected) {
    return close(batch.observations(), expected, 1e-6);
  };
  const Envs cart = in_progress("CartPole-v1"), car = in_progress("MountainCarContinuous-v0");
  EXPECT_TRUE(shows(cart, saved_state<double>(cart)));
  EXPECT_TRUE(shows(car, saved_state<float>(car)));

  const Envs pendulum = in_progress("Pendulum-v1"), acrobot = in_progress("Acrobot-v1");
  const std::vector<double> p = saved_state<double>(pendulum), a = saved_state<double>(acrobot);
  EXPECT_TRUE(shows(pendulum, {std::cos(p[0]), p[2], p[1]}));
  EXPECT_TRUE(shows(acrobot, {std::cos(a[0]), std::sin(a[0]), std::cos(a[1]), std::sin(a[1]), a[2], a[3]}));

  EXPECT_EQ(saved_state<float>(in_progress("Bandit", {0.5, 0.25, 0, 1, 0.75})),
            (std::vector{0.5, 0.25, 0.0, 1.0, 0.75}));
  Envs walk = in_progress("Navigation2D", {-0.5, 0.25});
  const std::vector<double> at = values(walk.step(tensor({0.0F, 1.0F}, {1, 2})).next_observations);
  EXPECT_EQ(saved_state<float>(walk), (std::vector{at[0], at[1], -0.5, 0.25}));

  for (const Envs& mass : {in_progress("PointMass2D", {1, 2}), in_progress("PointMass3D", {1, 2, 3})}) {
    std::vector<double> m = saved_state<double>(mass);
    EXPECT_EQ(m.at(7), 0.05);  // The noise
    m.resize(mass.spec().observation.size());
    EXPECT_TRUE(shows(mass, m));
  }
}

TEST(SavedEnvs, KeepTheLayoutOfAnEpisodeToReplay) {
  Envs batch = envs([] { return Summing{.resume = Resume::replay}; }, 1);
  batch.start_tasks({{{0, {7}}}}, /*seed=*/1);
  for (const float action : {3.0F, 4.0F}) batch.step(full({1, 1}, action));
  // A mark; the stream's key and draws as the episode began; the sizes of the task, actions and digests.
  const std::vector<double> opening = saved_state<int64_t>(batch), floats = saved_state<float>(batch);
  const auto key = static_cast<double>(static_cast<int64_t>(stream_key(1, "environment")));
  EXPECT_EQ(std::vector(opening.begin() + 1, opening.begin() + 6), (std::vector<double>{key, 0, 1, 2, 3}));
  EXPECT_EQ(std::vector(floats.begin() + 14, floats.begin() + 17), (std::vector<double>{7, 3, 4}));
}

TEST(Spaces, RefuseWhatCannotBeActedIn) {
  EXPECT_TRUE(throws<InputError>([] { Box(0); }, {"size"}));
  EXPECT_TRUE(throws<InputError>([] { Box(1, 2, 1); }, {"[2, 1]"}));
  EXPECT_TRUE(throws<InputError>([] { Box(1, NAN, 1); }, {"nan"}));
  EXPECT_TRUE(throws<InputError>([] { Box({0, 0}, {1, 1, 1}); }, {"2 lower and 3 upper"}));
  EXPECT_TRUE(throws<InputError>([] { Discrete(1); }, {"choices"}));
  EXPECT_TRUE(throws<InputError>([] { scripted(1, {}, 0); }, {"environments"}));
  EXPECT_TRUE(throws<InputError>([] { scripted(-1); }, {"max_steps"}));
}

TEST(Spaces, BracesAreBounds) {
  const Box box({2}, {10});
  EXPECT_EQ(box.low, std::vector{2.0});
  EXPECT_EQ(box.high, std::vector{10.0});
}

/// Observes its task, the steps of its episode, and a draw from its stream.
struct Tasked {
  float task = -1, count = 0;
  Space tasks = Box(1, 0, 9);

  Spec spec() const { return {.observation = Box(3), .action = Box(1), .max_steps = 3, .task = tasks}; }
  void set_task(In chosen) { task = chosen[0]; }
  void reset(Rng& rng, Out observation) {
    count = -1;
    step({nullptr, 0}, rng, observation);
  }
  Step step(In, Rng& rng, Out observation) {
    observation[0] = task;
    observation[1] = ++count;
    observation[2] = static_cast<float>(rng.uniform());
    return {.reward = task};
  }
};

TEST(Tasks, StartNewEpisodesOnlyWhereTheyAreGivenAndAreKept) {
  Envs batch = envs([] { return Tasked{}; }, 2);
  const Tensor held = after_pushing_left(batch, 1);
  batch.start_tasks(std::vector<TaskAssignment>{{1, {7}}});
  EXPECT_TRUE(close(slice(held, 1, 0, 2), {-1, 1, -1, 1}));
  EXPECT_TRUE(close(slice(batch.observations(), 1, 0, 2), {-1, 1, 7, 0}));
  EXPECT_TRUE(close(slice(after_pushing_left(batch, 3), 1, 0, 2), {-1, 1, 7, 0}));
  EXPECT_EQ(batch.take_episodes().total_return, 3 * -1 + 3 * 7);
}

TEST(Tasks, WithASeedForgetThePast) {
  const std::vector<TaskAssignment> both{{0, {2}}, {1, {2}}};
  Envs fresh = envs([] { return Tasked{}; }, 2, {.seed = 1}),
       used = envs([] { return Tasked{}; }, 2, {.seed = 2});
  after_pushing_left(used, 4);
  for (Envs* batch : {&fresh, &used}) batch->start_tasks(both, 5);
  EXPECT_TRUE(identical(after_pushing_left(used, 4), after_pushing_left(fresh, 4)));
  EXPECT_FALSE(identical(used.observations()[0], used.observations()[1]));
}

TEST(Tasks, AreRefusedByNameIfTheyDoNotFit) {
  Envs batch = envs([] { return Tasked{.tasks = Discrete(3)}; }, 1);
  const auto give = [&](const TaskAssignment& assignment) {
    return [&, assignment] { batch.start_tasks({&assignment, 1}); };
  };
  EXPECT_TRUE(throws(give({0, {1, 2}}), {"has 1 elements", "got 2"}));
  EXPECT_TRUE(throws(give({0, {3}}), {"from 0 to 2"}));
  EXPECT_TRUE(throws(give({0, {NAN}}), {"is nan"}));
  EXPECT_TRUE(throws(give({1, {0}}), {"number 1"}));
  EXPECT_TRUE(throws(give({-1, {0}}), {"number -1"}));
  EXPECT_TRUE(throws([] { require_tasks("MAML", Tasked{.tasks = Box(1)}.spec()); }, {"element 0", "inf"}));
  EXPECT_TRUE(throws([] { require_tasks("MAML", Scripted().spec()); }, {".task = Box", "set_task"}));
}

}  // namespace
}  // namespace pullback::test
