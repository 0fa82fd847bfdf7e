#include <numbers>

#include <pullback/algos/curriculum.h>
#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/algos/spdl.h>
#include <pullback/algos/spdl/resolve.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/support/names.h>
#include <pullback/envs/support/tasks.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Result = SpdlUpdate::Result;
using Task = std::vector<double>;

/// Plays episodes of one step, whose state and reward are the value of their task.
struct Teaching {
  Teaching(const TaskBounds& bounds, SpdlOptions options) : teacher(bounds, at_any_step(std::move(options))) {
    teacher.value_estimator = [](const Tensor& states) { return squeeze(states, 1); };
  }

  static SpdlOptions at_any_step(SpdlOptions options) {
    options.update_frequency = 1;
    options.update_offset = 0;
    return options;
  }

  SelfPacedTeacher& play(int episodes, const std::function<double(const Task&)>& value) {
    for (int episode = 0; episode < episodes; ++episode) {
      const Task task = teacher.sample_task(0);
      teacher.record_initial_state({value(task)}, 0);
      teacher.record_reward(1, 0);
      teacher.episodic_update(task, 0);
    }
    return teacher;
  }

  double slope_by_mean() const {
    const Tensor weights = teacher.distribution().weights().requires_grad();
    return grad(spdl_objective(weights, teacher.batch())["objective"], weights)[0].item();
  }

  SelfPacedTeacher teacher;
};

TaskBounds plane() { return {{-10, -10}, {10, 10}}; }
double first_element(const Task& task) { return task[0]; }

double metric(const std::vector<Metric>& metrics, const std::string& name) {
  return find_named("metric", name, metrics).value;
}

TEST(TaskBounds, RescaleLinearlyAndSaturate) {
  const TaskBounds bounds({0, -2, 5}, {4, 2, 5});
  EXPECT_EQ(bounds.rescale({0.25, 7, 0.5}), (Task{1, 2, 5}));
  EXPECT_EQ(bounds.rescale({0, -3, 0}, -1, 1), (Task{2, -2, 5}));
  EXPECT_EQ(bounds.inverse_rescale({1, -9, 5}), (Task{0.25, 0, 1}));
  EXPECT_EQ(bounds.inverse_rescale({3, 9, 4}, -1, 1), (Task{0.5, 1, -1}));
  EXPECT_TRUE(throws<InputError>([&] { bounds.rescale({0, 0, 0}, 1, 0); }, {"interval"}));
  EXPECT_TRUE(throws<InputError>([&] { bounds.rescale({0}); }, {"3 elements"}));
}

TEST(SelfPacedTeacher, HasTeachMyAgentsDefaultDistributions) {
  const TaskBounds bounds({0, 3}, {8, 3});
  const SelfPacedTeacher teacher(bounds), again(bounds), other(bounds, {.seed = 1});
  EXPECT_TRUE(close(teacher.target().mean(), {4, 3}));
  EXPECT_TRUE(close(teacher.target().covariance(), {4, 0, 0, 1e-6}));
  EXPECT_TRUE(close(teacher.distribution().covariance(), {0.64, 0, 0, 1e-6}));
  const Task start = values(teacher.distribution().mean());
  EXPECT_EQ(start, bounds.clip(start));
  EXPECT_EQ(start, values(again.distribution().mean()));
  EXPECT_NE(start, values(other.distribution().mean()));
  EXPECT_TRUE(
      close(SelfPacedTeacher(bounds, {.target = {.variance = {2}}}).target().covariance(), {2, 0, 0, 2}));
}

TEST(SelfPacedTeacher, RefusesBadSettingsByName) {
  const auto refuses = [](const SpdlOptions& options, std::initializer_list<std::string_view> words) {
    return throws<InputError>([&] { SelfPacedTeacher(plane(), options); }, words);
  };
  EXPECT_TRUE(
      refuses({.initial = {.variance = {1, 2, 2, 1}}}, {"initial_task_variance", "not positive definite"}));
  EXPECT_TRUE(refuses({.target = {.variance = {1, 0}}}, {"target_task_variance", "not positive definite"}));
  EXPECT_TRUE(refuses({.target = {.variance = {1, 0.5, 0, 1}}}, {"target_task_variance", "not symmetric"}));
  EXPECT_TRUE(refuses({.target = {.variance = {1, 1, 1}}}, {"target_task_variance", "1, 2 or 4"}));
  EXPECT_TRUE(refuses({.initial = {.mean = {1}}}, {"initial_task_mean", "2 elements"}));
  EXPECT_TRUE(refuses({.initial = {.mean = {1, NAN}}}, {"initial_task_mean", "finite"}));
  EXPECT_TRUE(refuses({.std_lower_bound = {1}}, {"std_lower_bound needs a kl_threshold"}));
  EXPECT_TRUE(refuses({.kl_threshold = 1}, {"without a std_lower_bound"}));
  EXPECT_TRUE(refuses({.std_lower_bound = {1, 1, 1}, .kl_threshold = 1}, {"std_lower_bound", "2 elements"}));
  EXPECT_TRUE(refuses({.update_frequency = 0}, {"update_frequency"}));
  EXPECT_TRUE(throws<InputError>([] { TaskBounds({0, 2}, {1, 1}); }, {"wrong order", "element 1"}));
  EXPECT_TRUE(throws<InputError>([] { TaskBounds({0, 2}, {1}); }, {"upper bounds", "2 elements"}));
  for (const int size : {0, 257})
    EXPECT_TRUE(throws<InputError>([&] { TaskBounds(Task(size), Task(size)); }, {"from 1 to 256 elements"}));
}

TEST(SelfPacedTeacher, RefusesWrongWeightsAndEnvironments) {
  SelfPacedTeacher teacher(plane());
  // These would do for tasks of one element.
  EXPECT_TRUE(throws<InputError>([&] { teacher.set_weights(reals({0, 0})); }, {"must be [5]", "float64[2]"}));
  for (const int64_t environment : {-1, 1 << 20})
    EXPECT_TRUE(
        throws<InputError>([&] { teacher.sample_task(environment); }, {text("but got ", environment)}));
}

TEST(SelfPacedTeacher, HasABatchOnlyOnceAnEpisodeHasEndedSinceItsLastUpdate) {
  Teaching teaching(plane(), {.reset_contexts = false});
  const auto batch = [&] { teaching.teacher.batch(); };
  EXPECT_TRUE(throws(batch, {"no episode has ended"}));
  teaching.play(5, first_element).update_if_due();
  EXPECT_TRUE(throws(batch, {"no episode has ended"}));
  EXPECT_EQ(teaching.play(1, first_element).batch().values.count(), 6);
}

TEST(SelfPacedTeacher, UpdatesOnItsScheduleFromEpisodesThatHaveEnded) {
  std::vector<double> performances;
  std::vector<Task> seen;
  const auto alpha = [&](int64_t update, double performance, double) {
    performances.push_back(performance);
    return static_cast<double>(update);
  };
  SelfPacedTeacher teacher(plane(), {.update_frequency = 3,
                                     .update_offset = 5,
                                     .alpha_function = alpha,
                                     .use_avg_performance = true,
                                     .discount_factor = 0.5,
                                     .max_context_buffer_size = 2});
  teacher.value_estimator = [&](const Tensor& states) {
    seen.push_back(values(states));
    return squeeze(states, 1);
  };
  std::vector<int> due, empty;
  int step = 0;
  for (const int length : {1, 2, 2, 7, 4}) {
    const Task task = teacher.sample_task(0);
    teacher.record_initial_state({static_cast<double>(step)}, 0);
    for (int i = 0; i < length; ++i) {
      const Result result = teacher.step_update(1, 0);
      ++step;
      if (result != Result::not_due) (result == Result::no_episodes ? empty : due).push_back(step);
    }
    teacher.episodic_update(task, 0);
  }
  EXPECT_EQ(due, (std::vector{6, 15}));
  EXPECT_EQ(empty, (std::vector{9, 12}));
  EXPECT_EQ(seen, (std::vector<Task>{{1, 3}, {5}}));
  EXPECT_EQ(performances, (Task{(1 + 1.5 + 1.5) / 3, 2 - 1.0 / 64}));
  ASSERT_EQ(teacher.history().size(), 2);
  const SpdlUpdate& last = teacher.history()[1];
  EXPECT_EQ(std::tuple(last.number, last.steps, last.alpha), std::tuple(2, 15, 2.0));
  EXPECT_EQ(last.mean, values(teacher.distribution().mean()));
}

TEST(SelfPacedTeacher, KeepsAReturnForEachEnvironmentAndForgetsAnAbandonedOne) {
  const auto performance = [](int64_t, double mean_return, double) { return mean_return; };
  Teaching teaching(plane(),
                    {.alpha_function = performance, .use_avg_performance = true, .discount_factor = 0.5});
  SelfPacedTeacher& teacher = teaching.teacher;
  for (const int environment : {0, 1}) teacher.record_initial_state({0}, environment);
  teacher.record_reward(100, 1);
  teacher.record_initial_state({0}, 1);
  for (const int environment : {0, 1, 0, 1}) teacher.record_reward(environment == 0 ? 2 : 8, environment);
  for (const int environment : {0, 1}) teacher.episodic_update({0, 0}, environment);
  EXPECT_EQ(teacher.batch().alpha.item(), (3 + 12) / 2.0);
}

// The expected value of a constant does not depend on the mean, but a clipped N(0, 1) has a mean of 1 / √2π.
TEST(SelfPacedTeacher, ScoresClippedTasksAsTheyWereDrawn) {
  constexpr int kEpisodes = 10'000;
  const double five_errors = 5 / std::sqrt(kEpisodes);
  for (const bool reference : {false, true}) {
    Teaching teaching({{0}, {100}},
                      {.initial = {{0}, {1}}, .max_context_buffer_size = kEpisodes, .reference = reference});
    teaching.play(kEpisodes, [](const Task&) { return 1; });
    const double bias = reference ? 1 / std::sqrt(2 * std::numbers::pi) : 0;
    EXPECT_NEAR(mean(teaching.teacher.batch().tasks).item(), bias, five_errors);
    EXPECT_NEAR(teaching.slope_by_mean(), bias, five_errors);
    EXPECT_NEAR(metric(teaching.teacher.take_metrics(), "clipped_task_share"), 0.5, five_errors / 2);
  }
}

// E[c + 5] rises by 1 with the mean. Scoring draws from N(0, 1) as if from N(1, 1) gives E[(c + 5)(c - 1)] =
// -4.
TEST(SelfPacedTeacher, WeightsOldTasksByTheDensityThatTheyWereDrawnFrom) {
  constexpr int kEpisodes = 40'000;
  for (const bool reference : {false, true}) {
    Teaching teaching({{-100}, {100}},
                      {.initial = {{0}, {1}}, .max_context_buffer_size = kEpisodes, .reference = reference});
    teaching.play(kEpisodes, [](const Task& task) { return task[0] + 5; }).set_weights(reals({1, 0}));
    EXPECT_NEAR(teaching.slope_by_mean(), reference ? -4 : 1, 0.25);
    teaching.teacher.update_if_due();
    EXPECT_NEAR(teaching.teacher.history()[0].effective_task_share, reference ? 1 : std::exp(-1), 0.05);
  }
}

TEST(SelfPacedTeacher, IsNotMovedByAConstantAddedToTheValues) {
  Teaching plain(plane(), {}), shifted(plane(), {});
  plain.play(30, first_element).update_if_due();
  shifted.play(30, [](const Task& task) { return task[0] + 1000; }).update_if_due();
  EXPECT_TRUE(
      all_close(shifted.teacher.distribution().weights(), plain.teacher.distribution().weights(), 1e-9));
}

TEST(SelfPacedTeacher, LiftsAStartBelowItsFloorAndThenMoves) {
  Teaching teaching(plane(), {.initial = {{0, 0}, {1}}, .std_lower_bound = {1.5}, .kl_threshold = 0});
  SelfPacedTeacher& teacher = teaching.play(200, first_element);
  EXPECT_EQ(teacher.update_if_due(), Result::moved);
  EXPECT_GE(min(teacher.distribution().log_diagonal()).item(), std::log(1.5) - 1e-12);
  EXPECT_GT(teacher.distribution().mean()[0].item(), 0);
}

TEST(SelfPacedTeacher, NeverLeavesItsTrustRegionOrItsFloorNorLowersItsObjective) {
  int moves = 0, at_floor = 0;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    Rng rng(seed);
    const double max_kl = rng.uniform(0.01, 0.8);
    Teaching teaching(plane(), {.target = {{3, -2}, {0.01}},
                                .alpha = {2, rng.uniform(0, 3)},
                                .max_kl = max_kl,
                                .std_lower_bound = {1.5, 1},
                                .kl_threshold = 20,
                                .reset_contexts = seed % 2 == 0,
                                .seed = seed});
    for (int update = 0; update < 15; ++update) {
      SelfPacedTeacher& teacher =
          teaching.play(20, [&](const Task& task) { return 20 + task[0] + rng.normal(); });
      const SpdlBatch batch = teacher.batch();
      EXPECT_EQ(batch.values.count(), seed % 2 == 0 ? 20 : 20 * (update + 1));
      const Tensor before = teacher.distribution().weights();
      const bool moved = teacher.update_if_due() == Result::moved;
      const Tensor after = teacher.distribution().weights();
      EXPECT_LE(detail::spdl_step_kl(after, before).item(), 1.5 * max_kl);
      EXPECT_GE(spdl_objective(after, batch)["objective"].item(),
                spdl_objective(before, batch)["objective"].item());
      EXPECT_EQ(values(after) != values(before), moved);
      const double clearance = min(teacher.distribution().log_diagonal() - log(reals({1.5, 1}))).item();
      EXPECT_GE(clearance, 0);
      moves += moved ? 1 : 0;
      at_floor += clearance == 0 ? 1 : 0;
    }
  }
  EXPECT_GT(moves, 75);
  EXPECT_GT(at_floor, 10);
}

TEST(SelfPacedTeacher, FollowsTheStudentAndThenSettlesOnTheTarget) {
  Teaching teaching(plane(), {.initial = {{0, 0}, {1}},
                              .target = {{-4, 2}, {0.5, 0.2, 0.2, 0.25}},
                              .alpha = {4, 5},
                              .use_avg_performance = true});
  const auto value = [](const Task& task) { return 0.1 * std::tanh(task[0]); };
  for (int update = 1; update < 4; ++update) teaching.play(100, value).update_if_due();
  EXPECT_GT(teaching.teacher.history().back().mean[0], 0.5);
  for (int update = 0; update < 100; ++update) teaching.play(20, value).update_if_due();
  EXPECT_LT(teaching.teacher.target_kl(), 1e-3);
}

TEST(SelfPacedTeacher, StaysFiniteOnItsTarget) {
  const TaskDistribution both{{1, 2}, {1}};
  Teaching teaching(plane(), {.initial = both, .target = both, .alpha = {0, 1}});
  EXPECT_EQ(teaching.play(5, [](const Task&) { return 3; }).update_if_due(), Result::flat);
  EXPECT_EQ(teaching.teacher.history()[0].alpha, 1e5);
  EXPECT_EQ(teaching.teacher.target_kl(), 0);
  EXPECT_TRUE(teaching.teacher.warnings().empty());
}

TEST(SelfPacedTeacher, WarnsWhenNeitherItsValuesNorItsTargetCanMoveIt) {
  for (const double value : {-3, 3}) {
    Teaching teaching(plane(), {.alpha = {2, 1}});
    const auto constant = [&](const Task&) { return value; };
    teaching.play(5, constant).update_if_due();
    EXPECT_TRUE(teaching.teacher.warnings().empty()) << "the target does not pull yet";
    EXPECT_EQ(teaching.play(5, constant).update_if_due(), value < 0 ? Result::flat : Result::moved);
    EXPECT_EQ(teaching.teacher.warnings().size(), value < 0 ? 1 : 0);
  }
}

TEST(SelfPacedTeacher, WarnsWhenItHasNarrowedFarFromItsTarget) {
  const auto warnings = [](double variance, double goal) {
    Teaching teaching({{-10}, {10}}, {.initial = {{0}, {variance}}, .target = {{goal}, {0.01}}});
    EXPECT_EQ(teaching.play(50, first_element).update_if_due(), Result::moved);
    return teaching.teacher.warnings();
  };
  EXPECT_NE(warnings(1e-4, 9).at(0).find("std_lower_bound"), std::string::npos);
  EXPECT_TRUE(warnings(1e-4, 0.5).empty());
  EXPECT_TRUE(warnings(0.1, 9).empty());
}

TEST(SelfPacedTeacher, SaysWhyAnUpdateFailedAndKeepsItsDistribution) {
  for (const bool reference : {false, true}) {
    Teaching teaching(plane(), {.reference = reference});
    SelfPacedTeacher& teacher = teaching.teacher;
    const Tensor before = teacher.distribution().weights();
    const auto update_with = [&](ValueEstimator estimator) {
      teacher.value_estimator = std::move(estimator);
      teaching.play(2, first_element).update_if_due();
    };
    EXPECT_TRUE(throws<InputError>([&] { update_with({}); }, {"needs a value_estimator"}));
    EXPECT_TRUE(throws<InputError>([&] { update_with([](const Tensor& states) { return states; }); },
                                   {"values of shape [4]", "float64[4, 1]"}));
    EXPECT_TRUE(throws<NonFiniteError>(
        [&] { update_with([](const Tensor& states) { return squeeze(states, 1) / 0; }); },
        {"as it was", "a value"}));
    EXPECT_TRUE(throws<NonFiniteError>([&] { teacher.record_reward(NAN, 0); }, {"reward"}));
    EXPECT_TRUE(throws<NonFiniteError>([&] { teacher.record_initial_state({NAN}, 0); }, {"initial state"}));
    EXPECT_TRUE(throws([&] { teacher.episodic_update({0, 0}, 0); }, {"record_initial_state"}));
    teacher.record_initial_state({1, 2, 3}, 0);
    EXPECT_TRUE(throws<InputError>([&] { teacher.episodic_update({0, 0}, 0); }, {"3 elements", "had 1"}));
    EXPECT_TRUE(identical(teacher.distribution().weights(), before));
    EXPECT_TRUE(teacher.history().empty());
  }
  Teaching broken(plane(), {.alpha_function = [](int64_t, double, double) { return HUGE_VAL; }});
  EXPECT_TRUE(throws<NonFiniteError>([&] { broken.play(2, first_element).update_if_due(); }, {"alpha"}));
}

TEST(SelfPacedTeacher, ContinuesExactlyFromWhatItSaved) {
  const SpdlOptions options{.alpha = {2, 1}, .use_avg_performance = true, .reset_contexts = false};
  Teaching unbroken(plane(), options), resumed(plane(), options);
  unbroken.play(9, first_element).update_if_due();
  const Tensors saved = unbroken.play(4, first_element).save();
  resumed.teacher.restore(saved);
  const Task spare = resumed.teacher.non_exploratory_task();
  for (Teaching* teaching : {&unbroken, &resumed}) teaching->play(5, first_element).update_if_due();
  EXPECT_EQ(unbroken.teacher.history().size(), 2);
  EXPECT_NE(unbroken.teacher.non_exploratory_task(), spare) << "the distribution has moved";
  for (const auto& [name, part] : unbroken.teacher.save())
    EXPECT_TRUE(same_bits(resumed.teacher.save()[name], part)) << name;

  for (const std::string& spoiled : saved.starting_with("state.").names()) {
    const Tensors cut = saved.map([&](const std::string& name, const Tensor& part) {
      return name == spoiled ? slice(part, 0, 1, part.count()) : part;
    });
    const auto restore = [&] { resumed.teacher.restore(cut); };
    EXPECT_EQ(bool(throws(restore, {"saved state"})), !spoiled.starts_with("state.metrics.")) << spoiled;
  }
}

TEST(SelfPacedTeacher, RefusesADamagedStateAndKeepsItsOwn) {
  Teaching source(plane(), {}), target(plane(), {.seed = 1});
  const Tensors saved = source.play(3, first_element).save(), before = target.teacher.save();
  const auto restore_with = [&](const std::string& spoiled, const std::vector<double>& numbers) {
    const Tensors damaged = saved.map([&](const std::string& name, const Tensor& part) {
      return name == "state." + spoiled ? tensor(numbers) : part;
    });
    return [&target, damaged] { target.teacher.restore(damaged); };
  };
  EXPECT_TRUE(throws(restore_with("steps", {3, 3}), {"too much of 'steps'"}));
  for (const double count : {std::nan(""), 1e300})
    EXPECT_TRUE(throws(restore_with("draws", {count}), {"'draws' is damaged"})) << count;
  for (const double length : {-1.0, 1e15})
    EXPECT_TRUE(throws(restore_with("buffer.point.size", {length}), {"'buffer.point' is damaged"})) << length;
  for (const auto& [name, part] : target.teacher.save()) EXPECT_TRUE(same_bits(part, before[name])) << name;
}

/// Shows its task, and pays 100 times that. A task above 0.5 lasts three steps, and any other two.
struct Payday {
  float task = -1, left = 0;

  static Spec spec() { return {.observation = Box(2), .action = Box(1, -1, 1), .task = Box(1, 0, 1)}; }
  void set_task(In chosen) { task = chosen[0]; }
  void reset(Rng&, Out observation) {
    observation[0] = task;
    observation[1] = left = task > 0.5 ? 3 : 2;
  }
  Step step(In, Rng&, Out observation) {
    observation[0] = task;
    observation[1] = --left;
    return {100 * task, left == 0};
  }
};

TEST(Curriculum, PairsEachTaskWithItsOwnFirstStateAndReturn) {
  Envs batch = envs([] { return Payday(); }, 3);
  Ppo student(batch.spec(), {.hidden = {4}, .rollout = 20});
  const auto performance = [](int64_t, double mean_return, double) { return mean_return; };
  SelfPacedTeacher teacher({{0}, {1}}, {.initial = {{0.5}, {0.01}},
                                        .alpha_function = performance,
                                        .use_avg_performance = true,
                                        .discount_factor = 1,
                                        .reference = true});
  teacher.value_estimator = [](const Tensor& states) { return transpose(states)[0]; };
  Curriculum curriculum(student, batch, teacher);
  const auto [steps, is_ready, episodes] = curriculum.collect(Collector::kUnlimited);
  EXPECT_EQ(steps, 60);
  const SpdlBatch seen = teacher.batch();
  EXPECT_EQ(seen.values.count(), episodes.count);
  EXPECT_TRUE(identical(seen.values, squeeze(seen.tasks, 1)));
  EXPECT_GT(variance(seen.tasks).item(), 1e-3);
  EXPECT_NEAR(seen.alpha.item(),
              mean(100 * seen.values * (2 + cast(seen.values > 0.5, DType::float64))).item(), 1e-4);
}

TEST(Curriculum, AStudentsValuesAreInTheUnitsOfRawReturns) {
  const auto learned_value = [](auto make_student, int64_t steps) {
    Envs batch = envs([] { return Payday(); }, 4);
    const std::unique_ptr<Agent> student = make_student(batch.spec());
    FixedTeacher teacher([](Rng&) { return Task{0.25}; }, 0);
    Curriculum curriculum(*student, batch, teacher);
    for (int64_t done = 0; done < steps; student->update()) {
      student->set_progress(static_cast<double>(done) / static_cast<double>(steps));
      done += curriculum.collect(Collector::kUnlimited).steps;
    }
    return teacher.value_estimator(reals({0.25, 2}, {1, 2})).item();
  };
  const auto ppo = [](const BatchSpec& spec) {
    return std::make_unique<Ppo>(
        spec, PpoOptions{.hidden = {8}, .rollout = 16, .lr = linear(2e-2, 0), .gamma = 0.5});
  };
  const auto ddpg = [](const BatchSpec& spec) {
    return std::make_unique<Ddpg>(spec, DdpgOptions{.hidden = {16},
                                                    .replay = 1000,
                                                    .warmup = 50,
                                                    .batch = 16,
                                                    .critic_lr = linear(3e-2, 0),
                                                    .gamma = 0.5,
                                                    .tau = 0.1});
  };
  EXPECT_NEAR(learned_value(ppo, 6400), 25 + 0.5 * 25, 1);
  EXPECT_NEAR(learned_value(ddpg, 3000), 25 + 0.5 * 25, 1);
}

TEST(Curriculum, LendsTheTeacherItsLatestStudentsCriticAndTakesItBack) {
  Envs batch = envs([] { return Payday(); }, 2);
  Ppo first(batch.spec(), {.hidden = {4}, .seed = 1}), second(batch.spec(), {.hidden = {4}, .seed = 2});
  SelfPacedTeacher teacher({{0}, {1}});
  const Tensor state = reals({0.25, 2}, {1, 2});
  const auto value_by = [&](const Ppo& student) {
    return student.values(cast(state, DType::float32)).item();
  };
  ASSERT_NE(value_by(first), value_by(second));

  auto earlier = std::make_unique<Curriculum>(first, batch, teacher);
  EXPECT_EQ(teacher.value_estimator(state).item(), value_by(first));
  auto later = std::make_unique<Curriculum>(second, batch, teacher);
  earlier.reset();
  EXPECT_EQ(teacher.value_estimator(state).item(), value_by(second));
  later.reset();
  EXPECT_FALSE(teacher.value_estimator);
}

TEST(Curriculum, RefusesTheStateOfAnotherNumberOfEnvironments) {
  Envs two = envs([] { return Payday(); }, 2), three = envs([] { return Payday(); }, 3);
  Ppo first(two.spec(), {.hidden = {4}}), second(three.spec(), {.hidden = {4}});
  FixedTeacher teacher([](Rng&) { return Task{0.25}; }, 0);
  const Tensors saved = Curriculum(first, two, teacher).save();
  EXPECT_TRUE(
      throws([&] { Curriculum(second, three, teacher).restore(saved); }, {"with 2 environments, not 3"}));
}

TEST(FixedTeacher, EndsItsEasyStartAfterSoManyStepsEvenIfRestored) {
  const auto always = [](double task) { return [=](Rng&) { return std::vector{task}; }; };
  FixedTeacher first(always(9), 0, {always(1), 3}), second(always(9), 0, {always(1), 3});
  for (int64_t environment = 0; environment < 2; ++environment) first.record_reward(0, environment);
  second.restore(first.save());
  EXPECT_EQ(second.sample_task(0)[0], 1);
  second.record_reward(0, 0);
  EXPECT_EQ(second.sample_task(0)[0], 9);
}

TEST(Curriculum, RoundsToADiscreteTask) {
  for (const auto& [drawn, chosen] : {std::pair{-0.5, 0.0F}, {1.4, 1}, {1.6, 2}, {2.5, 2}})
    EXPECT_EQ(environment_task(Discrete(3), {drawn}), std::vector{chosen});
}

}  // namespace
}  // namespace pullback::test
