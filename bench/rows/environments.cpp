// One step of a batch of each built-in environment, with its resets.
#include <pullback/bench/harness/checks.h>
#include <pullback/bench/harness/launch.h>
#include <pullback/bench/rows/rows.h>
#include <pullback/engine/backend/backend.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/tensor_env.h>
#include <pullback/walker/walker.h>

namespace pullback::bench {
namespace {

constexpr uint64_t kSeed = 1;

/// Each environment repeats one random action.
class Stepping {
 public:
  Stepping(const EnvironmentType& type, int64_t count, Device device)
      : type_(type), envs_(type.make(count, {.seed = kSeed, .device = device})) {
    const Space& space = envs_.spec().action;
    const Values values = space.is_discrete()
                              ? Values{count, 0, static_cast<double>(space.choices), DType::float32, true}
                              : Values{count * space.size(), -1, 1};
    actions_ = reshape(values.on(device, 1), {count, space.size()});
  }

  void step() { envs_.is_resident() ? compiled_() : void(envs_.step(actions_)); }

  /// Plays each environment again alone, to where the batch is after one step.
  void check() const {
    const std::vector<float> actions = actions_.to_vector<float>();
    const Spec& spec = envs_.spec();
    std::vector<float> observation(spec.observation.size());
    const Out out(observation.data(), spec.observation.size());
    Numbers expected;
    for (int64_t index = 0; index < envs_.spec().count; ++index) {
      const auto alone = type_.make_one();
      Rng rng(stream_key(kSeed, "environment", index));
      alone->reset(rng, out);
      const Step step = alone->step({&actions[index * spec.action.size()], spec.action.size()}, rng, out);
      if (step.terminated || step.truncated || spec.max_steps == 1) alone->reset(rng, out);
      expected.insert(expected.end(), observation.begin(), observation.end());
    }
    require_close(numbers(envs_.observations()), expected, {.relative = 1e-6, .absolute = 1e-6});
  }

 private:
  EnvironmentType type_;
  Envs envs_;
  Tensor actions_;
  Compiled<void()> compiled_{[this] { envs_.step(actions_); }};
};

/// A tensor environment has no scalar form to check it against.
bool is_scalar(const EnvironmentType& type) try {
  return dynamic_cast<const detail::TensorRow*>(type.make_one().get()) == nullptr;
} catch (const InputError&) {
  return false;
}

}  // namespace

void add_environment_rows(Target& target, const Shapes& shapes) {
  offer_walker();
  const Device device = target.device;
  for (const BuiltInEnvironment& type : built_in_environments()) {
    if (device.is_host() ? !is_scalar(type) : device.backend().find_external(type.name) == nullptr) continue;
    for (const int64_t count : shapes.envs) {
      target.add(text("Env/", type.name, '/', count), [=] {
        const auto batch = std::make_shared<Stepping>(type, count, device);
        return Trial{{.items = static_cast<double>(count), .item = "step"},
                     [=] { batch->step(); },
                     [=] { batch->check(); }};
      });
    }
  }
}

}  // namespace pullback::bench
