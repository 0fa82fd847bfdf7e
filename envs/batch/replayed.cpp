#include <algorithm>

#include <pullback/envs/batch/batch.h>
#include <pullback/envs/support/tasks.h>

namespace pullback {
namespace {

/// Saves an episode as its opening, and then the floats of its task, its latest observation and its actions.
class Replayed final : public AnyEnvironment {
 public:
  explicit Replayed(std::unique_ptr<AnyEnvironment> environment)
      : environment_(std::move(environment)), spec_(environment_->spec()) {}

  Spec spec() const override { return spec_; }
  void expect_step(In action) override { environment_->expect_step(action); }
  void expect_reset(Rng rng) override { environment_->expect_reset(rng); }

  void set_task(In task) override {
    task_.assign(task.begin(), task.end());
    environment_->set_task(task);
  }

  void reset(Rng& rng, Out observation) override {
    first_rng_ = rng;
    actions_.clear();
    environment_->reset(rng, observation);
    observation_.assign(observation.begin(), observation.end());
  }

  Step step(In action, Rng& rng, Out observation) override {
    actions_.insert(actions_.end(), action.begin(), action.end());
    const Step result = environment_->step(action, rng, observation);
    observation_.assign(observation.begin(), observation.end());
    return result;
  }

  std::optional<std::string> save() const override {
    const Opening opening{first_rng_, std::ssize(task_), std::ssize(actions_) / spec_.action.size()};
    std::string saved(reinterpret_cast<const char*>(&opening), sizeof opening);
    for (const std::vector<float>* part : {&task_, &observation_, &actions_})
      saved.append(reinterpret_cast<const char*>(part->data()), part->size() * sizeof(float));
    return saved;
  }

  bool load(std::string_view saved) override {
    auto [rng, task_size, steps] = take<Opening>(saved, 1)[0];
    if (const Task task = take<float>(saved, task_size); !task.empty()) {
      require_task(spec_.task, task);
      set_task({task.data(), task_size});
    }
    const std::vector<float> expected = take<float>(saved, spec_.observation.size());
    std::vector<float> seen(expected.size());
    const Out observation(seen.data(), std::ssize(seen));
    reset(rng, observation);
    if (spec_.max_steps > 0 && steps >= spec_.max_steps) fail("a saved episode is past its time limit");
    for (; steps > 0; --steps) {
      const std::vector<float> action = take<float>(saved, spec_.action.size());
      if (!std::ranges::all_of(action, [&](float element) { return is_action(element); }))
        fail("a saved episode holds an invalid action");
      const Step result = step({action.data(), std::ssize(action)}, rng, observation);
      if (result.terminated || result.truncated) return false;
    }
    // Another version of the simulator, or of the maths library, may have gone elsewhere.
    return seen == expected;
  }

 private:
  struct Opening {
    Rng rng;
    int64_t task_size = 0, steps = 0;
  };
  static_assert(sizeof(Opening) == 32, "Checkpoints hold these bytes");

  template <class T>
  static std::vector<T> take(std::string_view& bytes, int64_t count) {
    if (static_cast<uint64_t>(count) > bytes.size() / sizeof(T)) fail("a saved episode ends early");
    std::vector<T> items(count);
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(items.data()), count * sizeof(T)));
    return items;
  }

  bool is_action(float element) const {
    return spec_.action.is_discrete() ? spec_.action.has_choice(element) : std::isfinite(element);
  }

  std::unique_ptr<AnyEnvironment> environment_;
  Spec spec_;
  Rng first_rng_;
  std::vector<float> task_, observation_, actions_;
};

}  // namespace

std::unique_ptr<AnyEnvironment> replayed(std::unique_ptr<AnyEnvironment> environment) {
  return std::make_unique<Replayed>(std::move(environment));
}

}  // namespace pullback
