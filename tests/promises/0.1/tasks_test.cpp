#include "near.h"
#include "own_lesson.h"

namespace {

/// Always sets the goal -1, and defines only what a teacher must.
class OwnTeacher : public pb::Teacher {
 public:
  std::vector<double> sample_task(int64_t) override { return {-1}; }
  pb::Tensors save() const override { return {}; }
  void restore(const pb::Tensors&) override {}
};

}  // namespace

TEST(Tasks, AreAdaptedToInTwentyStepsOfPpo) {
  pb::Maml maml(pb::environment([] { return Aim{.visibility = 0}; }), {.hidden = {4},
                                                                       .initial_std = 0.5,
                                                                       .min_std = 0.2,
                                                                       .tasks = 2,
                                                                       .episodes = 20,
                                                                       .gamma = 0,
                                                                       .inner_loss = pb::InnerLoss::ppo,
                                                                       .inner_steps = 20,
                                                                       .inner_lr = 0.02,
                                                                       .epochs = 1,
                                                                       .seed = 1});
  EXPECT_EQ(pb::train(maml, {.steps = 1}).steps, 2 * 21 * 20 * 3);  // Tasks, batches, episodes and steps
  for (const float goal : {-0.9F, 0.9F}) {
    const auto [policy, returns] = maml.adapt({goal}, {.steps = 20, .seed = 1, .measure = true});
    EXPECT_NEAR(action_for(policy, 0), goal, 0.4);
    EXPECT_EQ(returns.size(), 21U);
  }
  const pb::AdaptationCurve curve = maml.adaptation_curve(4, 20, 1);
  EXPECT_GT(curve.returns.back(), curve.returns.front());
}

TEST(Tasks, GoOnFromAStoredLessonToTheirTarget) {
  OwnLesson lesson;
  EXPECT_EQ(pb::restore(lesson.curriculum, "stored/own_lesson").steps, OwnLesson::kStoredSteps);
  EXPECT_EQ(lesson.student.updates(), (OwnLesson::kStoredSteps - 32) / 4 + 1);
  EXPECT_FALSE(lesson.teacher.history().empty());

  OwnLesson resumed;
  const pb::Progress end =
      pb::train(resumed.curriculum, {.steps = 8000, .out = "stored/own_lesson", .resume = true});
  EXPECT_EQ(end.resumed_steps, OwnLesson::kStoredSteps);
  EXPECT_FALSE(end.restarted_episodes);
  EXPECT_TRUE(near(resumed.teacher.distribution().mean(), {0.5}, 0.05));
  EXPECT_NEAR(action_for(resumed.student.policy(), 0.5), 0.5, 0.25);
}

TEST(Tasks, ComeFromATeacherOfTheUsersOwn) {
  OwnTeacher own;
  pb::FixedTeacher fixed([](pb::Rng&) { return std::vector{-1.0}; }, 1);
  for (pb::Teacher* teacher : std::vector<pb::Teacher*>{&own, &fixed}) {
    pb::Envs envs = pb::envs([] { return Aim{}; }, 2);
    pb::Ppo student(envs.spec(), {.hidden = {4}, .rollout = 8});
    pb::Curriculum curriculum(student, envs, *teacher,
                              {.mean_return = [](const pb::Policy&) { return 1.0; }, .every = 16});
    pb::train(curriculum, {.steps = 16});
    EXPECT_TRUE(near(envs.observations(), {-1, -1}));
  }
}

TEST(Tasks, MoveTowardsHighValuesUnderATeacherAlone) {
  pb::SelfPacedTeacher teacher({{-9}, {9}}, {.initial = {.mean = {0}, .variance = {1}},
                                             .update_frequency = 200,
                                             .update_offset = 200,
                                             .max_kl = 0.02});
  teacher.value_estimator = [](const pb::Tensor& states) { return pb::squeeze(states, 1); };
  for (int episode = 0; episode < 200; ++episode) {
    const std::vector<double> task = teacher.sample_task(0);
    teacher.record_initial_state(task, 0);
    teacher.step_update(1, 0);
    teacher.episodic_update(task, 0);
  }
  // The value is the task, so the mean rises until its KL divergence, mean^2 / 2, is at the bound.
  const pb::SpdlUpdate& update = teacher.history().at(0);
  EXPECT_EQ(update.result, pb::SpdlUpdate::Result::moved);
  EXPECT_NEAR(update.mean.at(0), 0.2, 0.05);

  pb::SelfPacedTeacher other({{-9}, {9}});
  pb::save_teacher_weights(teacher, "teacher");
  pb::load_teacher_weights(other, "teacher.npy");
  EXPECT_TRUE(near(other.distribution().mean(), update.mean));
}
