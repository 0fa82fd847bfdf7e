#include <algorithm>
#include <numeric>

#include <pullback/algos/curriculum.h>
#include <pullback/algos/parts/packing.h>
#include <pullback/algos/spdl/resolve.h>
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

Task environment_task(const Space& space, const std::vector<double>& task) {
  std::vector<float> narrow(task.begin(), task.end());
  if (space.is_discrete()) narrow.at(0) = std::clamp(std::round(narrow.at(0)), space.low[0], space.high[0]);
  return narrow;
}

Curriculum::Curriculum(Agent& student, Envs& envs, Teacher& teacher, TargetTest test)
    : Play(student, envs), teacher_(teacher), test_(std::move(test)) {
  require_tasks("a curriculum", envs.spec());
  if (test_.every < 1) fail<InputError>("tests must be at least 1 step apart, not ", test_.every);
  state_.tasks.resize(envs.spec().count);
  start_all_episodes();
  if (!teacher.value_estimator || teacher.value_estimator.target<LentCritic>() != nullptr)
    teacher.value_estimator = LentCritic{&student, envs.device()};
}

Curriculum::~Curriculum() {
  const LentCritic* lent = teacher_.value_estimator.target<LentCritic>();
  if (lent != nullptr && lent->student == &Play::learner()) teacher_.value_estimator = nullptr;
}

Stretch Curriculum::collect_some(int64_t most_steps, bool begins_iteration) {
  if (begins_iteration) teacher_.review();
  Agent& student = learner();
  Stretch stretch{0, false};
  for (; most_steps > 0 && !stretch.is_last; --most_steps) {
    const Outcome& outcome = envs().step(student.act(envs().observations()));
    student.observe(outcome);
    report(outcome);
    stretch = {stretch.steps + envs().spec().count, student.ready()};
  }
  state_.steps += stretch.steps;
  return stretch;
}

void Curriculum::lend_envs(const std::function<void(Envs&)>& use) {
  const Tensors saved = envs().save();
  use(envs());
  if (!envs().restore(saved)) start_all_episodes();
}

std::vector<Loss> Curriculum::collect_losses() {
  constexpr int64_t kPatience = 1'000'000;
  for (int64_t steps = 0; steps < kPatience;) {
    steps += collect();
    if (teacher_.ready()) {
      std::vector<Loss> all = teacher_.losses();
      std::ranges::move(learner().losses(), std::back_inserter(all));
      return all;
    }
    learner().update();
  }
  fail("the teacher has no episodes to learn from after ", kPatience, " steps");
}

void Curriculum::report(const Outcome& outcome) {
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

std::optional<std::string> Curriculum::score_metric() const {
  if (!test_.mean_return) return std::nullopt;
  return kTargetReturn;
}

std::vector<std::string> Curriculum::current_warnings() const {
  std::vector<std::string> all = teacher_.warnings();
  std::ranges::move(Play::current_warnings(), std::back_inserter(all));
  return all;
}

Settings Curriculum::practice_settings() const {
  Settings all = Play::practice_settings();
  all.merge(teacher_.settings());
  return all;
}

detail::Showcase Curriculum::showcase() const {
  detail::Showcase shown = Play::showcase();
  shown.target = teacher_.task_target();
  if (shown.target && shown.stage) {
    const TaskBounds bounds(shown.target->low, shown.target->high);
    shown.performances[0].task = environment_task(shown.stage->spec().task, bounds.clip(shown.target->mean));
  }
  return shown;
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
  return all;
}

bool Curriculum::restore(const Tensors& saved) {
  auto state = Packer::unpack<State>(saved.under("curriculum."));
  if (state.tasks.size() != state_.tasks.size())
    fail("it was saved with ", state.tasks.size(), " environments, not ", state_.tasks.size());
  const bool continues = Play::restore(saved.under("batch."));
  teacher_.restore(saved.under("teacher."));
  state_ = std::move(state);
  if (!continues) start_all_episodes();
  return continues;
}

}  // namespace pullback
