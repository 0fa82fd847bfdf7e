// Trains an arm of your own, through MuJoCo's C library, to put its hand on a target: arm MODEL.xml
#include <iostream>
#include <thread>

#include <mujoco/mujoco.h>

#include <pullback/pullback.h>

namespace pb = pullback;

namespace {

class Reach {
 public:
  explicit Reach(const mjModel* model) : model_(model), data_(mj_makeData(model), mj_deleteData) {}

  pb::Spec spec() const {
    // An episode depends only on its random stream and its actions, so a resumed run can play it again.
    return {.observation = pb::Box(3 * model_->nv + 2),
            .action = pb::Box(model_->nu, -1, 1),
            .max_steps = 50,
            .resume = pb::Resume::replay};
  }

  void reset(pb::Rng& rng, pb::Out observation) {
    mj_resetData(model_, data_.get());
    for (int joint = 0; joint < model_->nv; ++joint) data_->qpos[joint] = rng.uniform(-1, 1);
    target_ = {rng.uniform(-0.4, 0.4), rng.uniform(-0.4, 0)};
    observe(observation);
  }

  pb::Step step(pb::In action, pb::Rng& /*rng*/, pb::Out observation) {
    std::copy(action.begin(), action.end(), data_->ctrl);
    for (int substep = 0; substep < 2; ++substep) mj_step(model_, data_.get());
    observe(observation);
    return {.reward = -std::hypot(observation[0], observation[1])};
  }

 private:
  /// The way from the hand to the target, and each hinge's angle and rate.
  void observe(pb::Out observation) {
    mj_kinematics(model_, data_.get());  // After a step, the sites are still where they were before it.
    int64_t at = 0;
    const auto write = [&](double value) { observation[at++] = static_cast<float>(value); };
    write(target_.x - data_->site_xpos[0]);
    write(target_.y - data_->site_xpos[2]);
    for (int joint = 0; joint < model_->nv; ++joint) {
      for (const double value :
           {std::cos(data_->qpos[joint]), std::sin(data_->qpos[joint]), data_->qvel[joint]})
        write(value);
    }
  }

  const mjModel* model_;  ///< All share it, and each has its own data, so they can step on any threads.
  std::unique_ptr<mjData, void (*)(mjData*)> data_;
  pb::Point target_;
};

}  // namespace

int main(int argc, char** argv) try {
  char error[500] = "usage: arm MODEL.xml";
  const std::unique_ptr<mjModel, void (*)(mjModel*)> model(
      argc == 2 ? mj_loadXML(argv[1], nullptr, error, sizeof error) : nullptr, mj_deleteModel);
  if (!model) throw pb::InputError(error);
  if (model->nsite == 0) throw pb::InputError("the model needs a site, for its hand");

  const pb::EnvironmentType reach = pb::environment([&] { return Reach(model.get()); });
  pb::ThreadPool threads(static_cast<int>(std::thread::hardware_concurrency()));
  pb::Envs envs = reach.make(16, {.seed = 1});
  envs.use_threads(&threads);
  pb::Ppo ppo(
      envs.spec(),
      {.initial_std = 0.5, .rollout = 100, .epochs = 5, .lr = pb::linear(2e-3, 0), .gamma = 0.95, .seed = 1});
  const double before = pb::evaluate(ppo.policy(), reach).mean_return;
  pb::train(ppo, envs, {.steps = 300'000});
  const double after = pb::evaluate(ppo.policy(), reach).mean_return;
  std::cout << "The mean return went from " << before << " to " << after << '\n';
  return after > before / 3 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
