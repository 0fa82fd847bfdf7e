#include <algorithm>
#include <numeric>
#include <utility>

#include <pullback/algos/curriculum.h>
#include <pullback/algos/support/packing.h>
#include <pullback/engine/ops.h>
#include <pullback/envs/support/tasks.h>

namespace pullback {
namespace {

constexpr const char* kTargetReturn = "target_return";

/// The estimator that a curriculum lends its teacher. Its type tells it from one of the user's.
struct LentCritic {
  const Agent* student;
  Device device;

  Tensor operator()(const Tensor& states) const {
    return student->values(cast(states, DType::float32).to(device));
  }
};

}  // namespace

Curriculum::Curriculum(Agent& student, Envs& envs, Teacher& teacher, TargetTest test)
    : Play(student, envs, *this),
      student_(student),
      task_space_(envs.spec().task),
      teacher_(teacher),
      test_(std::move(test)) {
  require_tasks("a curriculum", envs.spec());
  if (test_.every < 1) fail<InputError>("tests must be at least 1 step apart, not ", test_.every);
  traits().settings.merge(teacher.settings());
  // Easy tasks earn the most, so only the test on the target can say which policy is best.
  if (test_.mean_return) traits().score_metric = kTargetReturn;
  state_.tasks.resize(envs.spec().count);
  start_all_episodes();
  if (!teacher.value_estimator || teacher.value_estimator.target<LentCritic>() != nullptr)
    teacher.value_estimator = LentCritic{&student, envs.device()};
}

Curriculum::~Curriculum() {
  const LentCritic* lent = teacher_.value_estimator.target<LentCritic>();
  if (lent != nullptr && lent->student == &student_) teacher_.value_estimator = nullptr;
}

Collected Curriculum::collect(int64_t most_steps) {
  if (!std::exchange(is_mid_iteration_, true)) teacher_.review();
  const Collected collected = Play::collect(most_steps);
  state_.steps += collected.steps;
  is_mid_iteration_ = !collected.is_ready;
  if (collected.is_ready) {
    for (const std::string& warning : teacher_.warnings()) warn(warning);
  }
  return collected;
}

void Curriculum::lend_envs(const std::function<void(Envs&)>& use) {
  const Tensors saved = envs().save();
  use(envs());
  if (!envs().restore(saved)) start_all_episodes();
}

std::vector<Loss> Curriculum::collect_losses() {
  constexpr int64_t kMostSteps = 1'000'000;
  for (int64_t steps = 0; steps < kMostSteps;) {
    steps += collect(Collector::kUnlimited).steps;
    if (teacher_.ready()) {
      std::vector<Loss> all = teacher_.losses();
      std::ranges::move(learner().losses(), std::back_inserter(all));
      return all;
    }
    learner().update();
  }
  fail("the teacher has no episodes to learn from after ", kMostSteps, " steps");
}

void Curriculum::observe(const Outcome& outcome) {
  student_.observe(outcome);
  const Device host = Device::cpu();
  const Tensor rewards = outcome.rewards.to(host), terminated = outcome.terminated.to(host),
               truncated = outcome.truncated.to(host);
  std::vector<int64_t> ended;
  for (int64_t i = 0; i < envs().spec().count; ++i) {
    teacher_.record_reward(rewards.data<float>()[i], i);
    if (!terminated.data<bool>()[i] && !truncated.data<bool>()[i]) continue;
    teacher_.episodic_update(state_.tasks[i], i);
    ended.push_back(i);
  }
  if (!ended.empty()) start_episodes(ended);
}

void Curriculum::start_episodes(const std::vector<int64_t>& environments) {
  const Spec& spec = envs().spec();
  std::vector<TaskAssignment> assignments;
  for (const int64_t i : environments) {
    state_.tasks[i] = teacher_.sample_task(i);
    assignments.push_back({i, environment_task(spec.task, state_.tasks[i])});
  }
  envs().start_tasks(assignments);
  const Tensor observations = envs().observations().to(Device::cpu());
  for (const int64_t i : environments) {
    const auto first =
        observations.data<float>().subspan(i * spec.observation.size(), spec.observation.size());
    teacher_.record_initial_state({first.begin(), first.end()}, i);
  }
}

void Curriculum::start_all_episodes() {
  std::vector<int64_t> all(envs().spec().count);
  std::iota(all.begin(), all.end(), 0);
  start_episodes(all);
  student_.restart_episodes();
}

std::vector<Metric> Curriculum::take_metrics() {
  std::vector<Metric> metrics = Play::take_metrics();
  std::ranges::move(teacher_.take_metrics(), std::back_inserter(metrics));
  if (!test_.mean_return) return metrics;
  const bool is_due = state_.steps / test_.every > state_.tested_steps / test_.every;
  if (is_due) state_.tested_steps = state_.steps;
  metrics.push_back({kTargetReturn, is_due ? test_.mean_return(learner().policy()) : std::nan("")});
  return metrics;
}

Tensors Curriculum::summary() const {
  const std::optional<TaskTarget> target = teacher_.task_target();
  if (!target) return {};
  const Task middle = environment_task(task_space_, TaskBounds(target->low, target->high).clip(target->mean));
  return {{"test_tasks", cast(tensor(middle, {1, std::ssize(middle)}), DType::float64)},
          {"target.low", tensor(target->low)},
          {"target.high", tensor(target->high)},
          {"target.mean", tensor(target->mean)},
          {"target.deviation", tensor(target->std)}};
}

void Curriculum::State::pack(Packer& packer) {
  packer("steps", steps);
  packer("tested_steps", tested_steps);
  packer("tasks", tasks);
}

Tensors Curriculum::save() const {
  Tensors all;
  all.add_all(Packer::pack(state_), "curriculum.");
  all.add_all(Play::save(), "batch.");
  all.add_all(teacher_.save(), "teacher.");
  if (is_mid_iteration_) all.add("is_mid_iteration", tensor(true));
  return all;
}

bool Curriculum::restore(const Tensors& saved) {
  auto state = Packer::unpack<State>(saved.under("curriculum."));
  if (state.tasks.size() != state_.tasks.size())
    fail("it was saved with ", state.tasks.size(), " environments, not ", state_.tasks.size());
  const bool continues = Play::restore(saved.under("batch."));
  teacher_.restore(saved.under("teacher."));
  state_ = std::move(state);
  is_mid_iteration_ = saved.contains("is_mid_iteration");
  if (!continues) start_all_episodes();
  return continues;
}

}  // namespace pullback
