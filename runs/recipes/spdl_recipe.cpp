#include <pullback/algos/curriculum.h>
#include <pullback/algos/spdl.h>
#include <pullback/algos/spdl/resolve.h>
#include <pullback/engine/support/names.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/envs/support/tasks.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/recipes/agent_recipe.h>
#include <pullback/runs/recipes/spdl_recipe.h>

namespace pullback {
namespace {

enum class Student : std::uint8_t { ppo, ddpg, td3 };
constexpr const char* kStudentNames[] = {"ppo", "ddpg", "td3"};

enum class Tasks : std::uint8_t { self_paced, random, target };
constexpr const char* kTasksNames[] = {"self_paced", "random", "target"};

struct Classroom {
  Envs batch;
  std::unique_ptr<Agent> student;
  std::unique_ptr<Teacher> teacher;
};

class OwningCurriculum final : Classroom, public Curriculum {
 public:
  /// The exam is played in new environments of that kind, or without one, in the student's own.
  OwningCurriculum(Classroom classroom, const EvaluateOptions& exam, int64_t every,
                   const std::optional<EnvironmentType>& kind)
      : Classroom(std::move(classroom)),
        Curriculum(*student, batch, *teacher,
                   {[this, exam, kind](const Policy& policy) {
                      return kind ? evaluate(policy, *kind, exam).mean_return : sit(policy, exam);
                    },
                    every}) {}

 private:
  double sit(const Policy& policy, const EvaluateOptions& exam) {
    double score = 0;
    lend_envs([&](Envs& lent) { score = detail::evaluate_in(lent, policy, exam).mean_return; });
    return score;
  }
};

class SpdlRecipe final : public Recipe {
 public:
  SpdlRecipe() {
    for (const char* name : kStudentNames)
      students_.push_back(find_named("algorithm", name, agent_algorithms()).defaults());
  }

  std::vector<Option> declare() override {
    std::vector<Option> options{
        {.name = "student",
         .target = Choice(&student_, kStudentNames),
         .help = "the algorithm that learns, whose own settings apply too",
         .selects = true},
        {"curriculum", Choice(&tasks_, kTasksNames),
         "SPDL's tasks, uniformly random ones, or the target's alone"},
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

  std::unique_ptr<Practice> build(const RunContext& context) const override {
    Envs envs = student().make_envs(context);
    std::unique_ptr<Teacher> teacher = make_teacher(envs.spec(), context.seed);
    if (mastery_grid_ > 0)
      on_grid(envs.spec(), {});  // A grid that eval would refuse is refused before training.
    std::unique_ptr<Agent> agent = student().make_agent(envs.spec(), context);
    const EvaluateOptions exam =
        on_target(envs.spec(), {.episodes = test_episodes_, .seed = stream_key(context.seed, "target test")});
    return std::make_unique<OwningCurriculum>(
        Classroom{std::move(envs), std::move(agent), std::move(teacher)}, exam, test_every_,
        context.is_built_in ? std::optional(context.environment) : std::nullopt);
  }

  Evaluation evaluate(const std::filesystem::path& folder, const RunContext& context,
                      int64_t episodes) const override {
    const Spec spec = context.environment.spec();
    const std::unique_ptr<Agent> agent = student().make_agent({spec, 1}, context);
    load_learned(*agent, folder);
    Generator generator(context.seed, "actions");
    const Actor sampling = [&](const Tensor& observations) {
      return agent->sample_actions(observations, generator);
    };
    const Policy policy = agent->policy();

    EvaluateOptions exam = on_target(spec, student().exam(context, episodes));
    Evaluation result = pullback::evaluate(policy, context.environment, exam);
    exam.gamma = teacher_.discount_factor;
    result.details.add_all(pullback::evaluate(sampling, context.environment, exam).details);
    if (mastery_grid_ > 0) {
      const EvaluateOptions grid = on_grid(spec, student().exam(context, episodes));
      result.details.add_all(pullback::evaluate(policy, context.environment, grid).details);
    }
    return result;
  }

 private:
  AgentRecipe& student() const { return *students_[static_cast<int>(student_)]; }

  TaskBounds bounds_in(const Spec& spec) const {
    require_tasks("spdl", spec);
    const auto side = [&](const char* name, const std::vector<double>& given, const std::vector<float>& own,
                          float half) {
      if (!given.empty() && given.size() != own.size())
        fail<InputError>(name, " must have ", own.size(), " elements, not ", given.size());
      std::vector<double> chosen = given.empty() ? std::vector<double>(own.begin(), own.end()) : given;
      // A discrete task owns the numbers that round to it, which stop just short of halfway to the next.
      if (const auto task = static_cast<float>(chosen[0]); spec.task.is_discrete())
        chosen[0] = std::nextafter(task + half, task);
      return chosen;
    };
    return {side("task_low", low_, spec.task.low, -0.5F), side("task_high", high_, spec.task.high, 0.5F)};
  }

  std::function<std::vector<double>(Rng&)> target_tasks(const Spec& spec) const {
    const TaskBounds bounds = bounds_in(spec);
    return [bounds, target = target_gaussian(teacher_, bounds)](Rng& rng) {
      return bounds.clip(target.sample(rng).point);
    };
  }

  std::unique_ptr<Teacher> make_teacher(const Spec& spec, uint64_t seed) const {
    const TaskBounds bounds = bounds_in(spec);
    if (tasks_ == Tasks::random)
      return std::make_unique<FixedTeacher>(std::bind_front(&TaskBounds::uniform, bounds), seed);
    if (tasks_ == Tasks::target) return std::make_unique<FixedTeacher>(target_tasks(spec), seed);
    SpdlOptions options = teacher_;
    options.seed = seed;
    return std::make_unique<SelfPacedTeacher>(bounds, options);
  }

  EvaluateOptions on_target(const Spec& spec, EvaluateOptions exam) const {
    exam.task = [space = spec.task, draw = target_tasks(spec), seed = exam.seed](int64_t episode) {
      Rng rng(stream_key(seed, "task", episode));
      return environment_task(space, draw(rng));
    };
    return exam;
  }

  /// The grid spans the environment's own task space, whatever the bounds of training were.
  EvaluateOptions on_grid(const Spec& spec, EvaluateOptions exam) const {
    constexpr double kMostTasks = 1e6;
    const int64_t side = mastery_grid_;
    const double count = std::pow(side, spec.task.size());
    if (side < 2 || count > kMostTasks)
      fail<InputError>("mastery_grid must be at least 2 and give at most ", kMostTasks, " tasks, but gives ",
                       count);
    exam.episodes = std::llround(count);
    exam.mastery_return = mastery_return_;
    exam.task = [space = spec.task, side](int64_t episode) {
      std::vector<double> point(space.size());
      for (int64_t i = 0; i < space.size(); ++i, episode /= side)
        point[i] = std::lerp(space.low[i], space.high[i],
                             static_cast<double>(episode % side) / static_cast<double>(side - 1));
      return environment_task(space, point);
    };
    return exam;
  }

  Student student_ = Student::ppo;
  std::vector<std::unique_ptr<AgentRecipe>> students_;
  Tasks tasks_ = Tasks::self_paced;
  std::vector<double> low_, high_;
  SpdlOptions teacher_;
  int64_t test_every_ = 50'000, test_episodes_ = 8, mastery_grid_ = 0;
  double mastery_return_ = 0;
};

}  // namespace

std::unique_ptr<Recipe> spdl_recipe() { return std::make_unique<SpdlRecipe>(); }

}  // namespace pullback
