#include <pullback/algos/curriculum.h>
#include <pullback/algos/registry.h>
#include <pullback/algos/spdl.h>
#include <pullback/algos/spdl/resolve.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/envs/support/tasks.h>

namespace pullback {
namespace {

enum class Tasks : std::uint8_t { self_paced, random, target };
constexpr const char* kTasksNames[] = {"self_paced", "random", "target"};

FixedTeacher::Draw clipped_draws(const FullGaussian& gaussian, const TaskBounds& bounds) {
  return [=](Rng& rng) { return bounds.clip(gaussian.sample(rng).point); };
}

class SpdlConfig final : public AlgorithmConfig {
 public:
  SpdlConfig() {
    for (const NamedAlgorithm& agent : agents()) {
      student_names_.push_back(agent.name);
      students_.push_back(agent.agent_defaults());
    }
  }

  std::vector<Option> declare() override {
    std::vector<Option> options{
        {.name = "student",
         .target = Choice(&student_, student_names_),
         .help = "the algorithm that learns, whose own settings apply too",
         .selects = true},
        {"curriculum", Choice(&tasks_, kTasksNames),
         "SPDL's tasks, uniformly random ones, or the target's alone"},
        {"easy_steps",
         &easy_steps_,
         "random and target: first draw from SPDL's initial distribution for so many steps",
         {0, 1e15}},
        {"task_low", &low_, "lower bounds of tasks; if empty, the environment's", kAnyNumber},
        {"task_high", &high_, "upper bounds of tasks; if empty, the environment's", kAnyNumber},
        {"test_every", &test_every_, "steps between measurements of the metric target_return", {1, 1e15}},
        {"test_episodes", &test_episodes_, "episodes in each of those", {1, 1e6}},
        {"mastery_grid",
         &mastery_grid_,
         "points along each side of a grid of tasks for eval; 0 is off",
         {0, 1000}},
        {"mastery_return", &mastery_return_, "a task of that grid is mastered above this return",
         kAnyNumber}};
    std::ranges::move(teacher_.declare(), std::back_inserter(options));
    std::ranges::move(student().declare(), std::back_inserter(options));
    return options;
  }

  std::shared_ptr<Algorithm> build(const RunContext& context) const override {
    struct Parts {
      Envs envs;
      std::unique_ptr<Teacher> teacher{};
      std::unique_ptr<Agent> student{};
      std::optional<Curriculum> curriculum{};
    };
    const std::shared_ptr<Parts> parts(new Parts{student().make_envs(context)});
    const BatchSpec& spec = parts->envs.spec();
    parts->teacher = make_teacher(spec, context.seed);
    if (mastery_grid_ > 0) on_grid(spec, {});  // A grid that eval would refuse is refused before training.
    parts->student = student().make_agent(spec, context);

    const EvaluateOptions test =
        on_target(spec, {.episodes = test_episodes_, .seed = stream_key(context.seed, "target test")});
    const auto score = [test, environment = context.environment,
                        &curriculum = parts->curriculum](const Policy& policy) {
      if (environment.is_plentiful) return pullback::evaluate(policy, environment, test).mean_return;
      double mean_return = 0;
      curriculum.value().lend_envs(
          [&](Envs& lent) { mean_return = detail::evaluate_in(lent, policy, test).mean_return; });
      return mean_return;
    };
    Curriculum& curriculum = parts->curriculum.emplace(*parts->student, parts->envs, *parts->teacher,
                                                       TargetTest{score, test_every_});
    curriculum.traits().settings.merge(student().settings(context));
    return {parts, &curriculum};
  }

  Evaluation evaluate(const RunContext& context, const TrainedRun& run,
                      EvaluateOptions options) const override {
    const Spec spec = context.environment.spec();
    options = student().with_env_limit(context, options);
    EvaluateOptions test = on_target(spec, options);
    Evaluation result = pullback::evaluate(run.policy, context.environment, test);

    const std::unique_ptr<Agent> agent = student().make_agent({spec, 1}, context);
    run.load_into(*agent);
    Generator generator(context.seed, "actions");
    const auto sample = [&](const Tensor& observations, std::span<float> states) {
      return agent->sample_step(observations, states, generator);
    };
    test.gamma = teacher_.discount_factor;
    result.details.add_all(
        detail::evaluate_with_state(sample, run.policy.state_size(), context.environment, test).details);
    if (mastery_grid_ > 0)
      result.details.add_all(
          pullback::evaluate(run.policy, context.environment, on_grid(spec, options)).details);
    return result;
  }

  std::unique_ptr<Agent> make_agent(const BatchSpec& spec, const RunContext& context) const override {
    return student().make_agent(spec, context);
  }

 private:
  AgentConfig& student() const { return *students_[student_]; }

  TaskBounds bounds_in(const Spec& spec) const {
    require_tasks("spdl", spec);
    const auto side = [&](const char* name, const std::vector<double>& given, const std::vector<double>& own,
                          float half) {
      if (!given.empty() && given.size() != own.size())
        fail<InputError>(name, " must have ", own.size(), " elements, not ", given.size());
      std::vector<double> chosen = given.empty() ? own : given;
      // A discrete task owns the numbers that round to it, which stop just short of halfway to the next.
      if (const auto task = static_cast<float>(chosen[0]); spec.task.is_discrete())
        chosen[0] = std::nextafter(task + half, task);
      return chosen;
    };
    return {side("task_low", low_, spec.task.low, -0.5F), side("task_high", high_, spec.task.high, 0.5F)};
  }

  FixedTeacher::Draw target_tasks(const Spec& spec) const {
    const TaskBounds bounds = bounds_in(spec);
    return clipped_draws(target_gaussian(teacher_, bounds), bounds);
  }

  std::unique_ptr<Teacher> make_teacher(const Spec& spec, uint64_t seed) const {
    const TaskBounds bounds = bounds_in(spec);
    SpdlOptions options = teacher_;
    options.seed = seed;
    if (tasks_ == Tasks::self_paced) return std::make_unique<SelfPacedTeacher>(bounds, options);
    return std::make_unique<FixedTeacher>(
        tasks_ == Tasks::random ? std::bind_front(&TaskBounds::uniform, bounds) : target_tasks(spec), seed,
        FixedTeacher::EasyStart{clipped_draws(initial_gaussian(options, bounds), bounds), easy_steps_});
  }

  EvaluateOptions on_target(const Spec& spec, EvaluateOptions test) const {
    test.task = [space = spec.task, draw = target_tasks(spec), seed = test.seed](int64_t episode) {
      Rng rng(stream_key(seed, "task", episode));
      return environment_task(space, draw(rng));
    };
    return test;
  }

  /// The grid spans the environment's own task space, whatever the bounds of training were.
  EvaluateOptions on_grid(const Spec& spec, EvaluateOptions test) const {
    constexpr double kMostTasks = 1e6;
    const int64_t side = mastery_grid_;
    const double count = std::pow(side, spec.task.size());
    if (side < 2 || count > kMostTasks)
      fail<InputError>("mastery_grid must be at least 2 and give at most ", kMostTasks, " tasks, but gives ",
                       count);
    test.episodes = std::llround(count);
    test.mastery_return = mastery_return_;
    test.task = [space = spec.task, side](int64_t episode) {
      std::vector<double> point(space.size());
      for (int64_t i = 0; i < space.size(); ++i, episode /= side)
        point[i] = std::lerp(space.low[i], space.high[i],
                             static_cast<double>(episode % side) / static_cast<double>(side - 1));
      return environment_task(space, point);
    };
    return test;
  }

  std::uint8_t student_ = 0;
  std::vector<std::string> student_names_;
  std::vector<std::unique_ptr<AgentConfig>> students_;
  Tasks tasks_ = Tasks::self_paced;
  std::vector<double> low_, high_;
  SpdlOptions teacher_;
  int64_t test_every_ = 50'000, test_episodes_ = 8, mastery_grid_ = 0, easy_steps_ = 0;
  double mastery_return_ = 0;
};

}  // namespace

NamedAlgorithm spdl_algorithm() {
  return {"spdl", "a self-paced curriculum of tasks, with any agent as its student",
          [] { return std::make_unique<SpdlConfig>(); }, /*needs_tasks=*/true};
}

}  // namespace pullback
