#include <algorithm>
#include <latch>
#include <set>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/engine/profile.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/envs/envs.h>
#include <pullback/tests/maml/families.h>

namespace pullback::test {
namespace {

TEST(ThreadPool, RunsEachTaskOnceInEveryRound) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    std::vector<int> runs(40), expected(40);
    for (int round = 0; round < 300; ++round) {
      const int count = round % 41;
      pool.for_each(count, [&](int64_t task) { ++runs[task]; });
      for (int task = 0; task < count; ++task) ++expected[task];
      ASSERT_EQ(runs, expected);
    }
  }
}

TEST(ThreadPool, ThrowsWhatTheLowestTaskThrewAndCarriesOn) {
  ThreadPool pool(3);
  const auto task = [](int64_t index) {
    if (index % 7 == 5) fail("task ", index, '.');
  };
  for (int round = 0; round < 20; ++round) EXPECT_TRUE(throws([&] { pool.for_each(50, task); }, {"task 5."}));
  EXPECT_NO_THROW(pool.for_each(5, task));
}

TEST(ThreadPool, ATaskMayUseThePoolToo) {
  ThreadPool pool(3);
  std::vector<int> runs(36);
  pool.for_each(6,
                [&](int64_t outer) { pool.for_each(6, [&](int64_t inner) { ++runs[6 * outer + inner]; }); });
  EXPECT_EQ(runs, std::vector<int>(36, 1));
}

TEST(ThreadPool, EveryTaskIsInItsCallersNoGradScope) {
  ThreadPool pool(3);
  for (const bool active : {true, false}) {
    const NoGrad scope(active);
    std::latch all_begun(pool.size());  // So each thread takes one task.
    pool.for_each(pool.size(), [&](int64_t) {
      all_begun.arrive_and_wait();
      EXPECT_EQ(NoGrad::active(), active);
    });
  }
}

TEST(ThreadPool, DividesItsSpareThreadsAmongTheTasks) {
  ThreadPool pool(7);
  const UseThreads shared(&pool);
  for (const auto& [count, each] : {std::pair{1, 7}, {2, 3}, {3, 2}, {4, 1}, {9, 1}}) {
    pool.for_each(count, [each = each](int64_t) { EXPECT_EQ(UseThreads::current()->size(), each); });
    EXPECT_EQ(UseThreads::current(), &pool);
  }
}

TEST(ThreadPool, RunsNoMoreAtOnceThanAsked) {
  ThreadPool pool(6);
  for (const int most : {1, 2, 3}) {
    std::vector<std::thread::id> threads(200);
    const auto task = [&](int64_t index) {
      threads[index] = std::this_thread::get_id();
      EXPECT_EQ(UseThreads::current()->size(), 6 / most);
      std::this_thread::yield();
    };
    pool.for_each(std::ssize(threads), task, most);
    EXPECT_LE(std::set(threads.begin(), threads.end()).size(), most);
  }
}

// ThreadSanitizer cannot follow a fork, and runs only the tests that have "Thread" in their names.
TEST(Pool, WorksAndEndsInAForkedProcess) {
  std::optional<ThreadPool> pool(3);
  const auto meet = [&] {
    std::latch all_begun(3);
    pool->for_each(3, [&](int64_t) { all_begun.arrive_and_wait(); });
  };
  meet();
  for (const bool uses_it : {false, true}) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      if (uses_it) meet();
      pool.reset();
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

/// A random walk whose steps are slow enough to be shared out. It notes the threads that step it.
struct Dawdler {
  std::set<std::thread::id>* threads;
  float position = 0;

  static Spec spec() { return {Box(1), Box(1), 9}; }
  void reset(Rng& rng, Out observation) { observation[0] = position = static_cast<float>(rng.normal()); }
  Step step(In action, Rng& rng, Out observation) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
    threads->insert(std::this_thread::get_id());
    observation[0] = position += action[0] + static_cast<float>(rng.normal());
    return {rng.normal(), std::abs(position) > 2};
  }
};

TEST(ThreadedEnvs, GiveTheSameBitsOnAnyNumberOfThreads) {
  constexpr int64_t kCount = 11;
  std::vector<double> expected;
  for (const int threads : {1, 2, 4}) {
    ThreadPool pool(threads);
    std::vector<std::set<std::thread::id>> steppers(kCount);
    Envs batch = envs([next = steppers.data()]() mutable { return Dawdler{next++}; }, kCount, {.seed = 1});
    batch.use_threads(&pool);
    std::vector<double> seen;
    for (int step = 0; step < 40; ++step) {
      const Outcome& outcome = batch.step(-0.1 * batch.observations());
      for (const Tensor& field :
           {outcome.rewards, outcome.terminated, outcome.truncated, outcome.next_observations}) {
        std::ranges::copy(values(field), std::back_inserter(seen));
      }
    }
    seen.push_back(batch.take_episodes().total_return);
    if (threads == 1) expected = seen;
    EXPECT_EQ(seen, expected);
    EXPECT_EQ(std::ranges::any_of(steppers, [](const auto& used) { return used.size() > 1; }), threads > 1);
  }
}

TEST(ThreadedEnvs, StayOnTheCallersThreadIfTheyAreNotSafeElsewhere) {
  struct Homebound : Dawdler {
    static Spec spec() { return {.observation = Box(1), .action = Box(1), .thread_safe = false}; }
  };
  std::set<std::thread::id> steppers;
  ThreadPool pool(3);
  Envs batch = envs([&] { return Homebound{{&steppers}}; }, 8);
  batch.use_threads(&pool);
  for (int step = 0; step < 10; ++step) batch.step(-0.1 * batch.observations());
  EXPECT_EQ(steppers, std::set{std::this_thread::get_id()});
}

/// Plays and updates in a loop of its own, and returns the state. `plan` must have been shared.
template <class Learning, class Options>
Tensors learn_on(int threads, int64_t count, const Options& options, const char* plan) {
  ThreadPool pool(threads);
  Envs batch = lines().make(count, {.seed = 1});
  Learning agent(batch.spec(), options);
  agent.use_threads(&pool);
  const auto [plans] = profile([&] {
    while (agent.updates() < 10) {
      agent.observe(batch.step(agent.act(batch.observations())));
      if (agent.ready()) agent.update();
    }
  });
  EXPECT_EQ(std::ranges::find(plans, plan, &PlanProfile::name)->threads > 1, threads > 1);
  return agent.state();
}

TEST(ThreadedAgents, GiveTheSameBitsOnAnyNumberOfThreads) {
  const auto expect_same = [](const auto& learn) {
    const Tensors expected = learn(1);
    for (const int threads : {2, 5}) {
      for (const auto& [name, value] : learn(threads)) EXPECT_TRUE(same_bits(value, expected[name])) << name;
    }
  };
  const PpoOptions ppo{.hidden = {128, 128}, .rollout = 8, .epochs = 5, .batch = 256};
  expect_same([&](int threads) { return learn_on<Ppo>(threads, 64, ppo, "ppo.learn"); });
  const DdpgOptions off_policy = td3({.hidden = {128, 128}, .replay = 200, .warmup = 9, .batch = 128});
  expect_same([&](int threads) { return learn_on<Ddpg>(threads, 1, off_policy, "ddpg.train_critics"); });
}

TEST(ThreadedMaml, GivesTheSameBitsOnAnyNumberOfThreads) {
  for (const OuterStep outer : {OuterStep::promp, OuterStep::trpo}) {
    std::vector<double> expected;
    for (const int threads : {1, 2, 4}) {
      ThreadPool pool(threads);
      Maml maml(lines(), {.hidden = {6},
                          .tasks = 7,
                          .episodes = 4,
                          .estimator = Estimator::emaml,
                          .inner_steps = 2,
                          .outer = outer,
                          .epochs = 2,
                          .cg_iterations = 2});
      maml.use_threads(&pool);
      iterate(maml, 2);
      std::vector<double> seen = maml.adaptation_curve(5, 1).returns;
      for (const auto& [name, variable] : maml.state())
        std::ranges::copy(values(variable), std::back_inserter(seen));
      if (threads == 1) expected = seen;
      EXPECT_EQ(seen, expected);
    }
  }
}

}  // namespace
}  // namespace pullback::test
