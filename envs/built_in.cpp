#include <pullback/engine/support/names.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/classic/acrobot.h>
#include <pullback/envs/classic/bandit.h>
#include <pullback/envs/classic/cart_pole.h>
#include <pullback/envs/classic/mountain_car.h>
#include <pullback/envs/classic/navigation.h>
#include <pullback/envs/classic/pendulum.h>
#include <pullback/envs/classic/point_mass.h>
#include <pullback/envs/support/supply.h>

namespace pullback {
namespace {

template <class Environment>
class WithKernel final : public detail::Erased<Environment> {
 public:
  using detail::Erased<Environment>::Erased;
  Spec spec() const override {
    Spec spec = detail::Erased<Environment>::spec();
    spec.resume = Resume::bytes;  // A device steps those bytes too.
    return spec;
  }
  std::string_view kernel() const override { return Environment::kName; }
};

template <class Environment>
BuiltInEnvironment built_in(const char* summary) {
  const auto make = [] { return Environment{}; };
  return {{[make] { return std::make_unique<WithKernel<Environment>>(make); }}, Environment::kName, summary};
}

std::unique_ptr<detail::AnyEnvironment> refuse_walker() {
  fail<InputError>(
      "to use BipedalWalker-v3 or StumpTracks, a program must link pullback::walker and call offer_walker()");
}

std::vector<BuiltInEnvironment>& environment_table() {
  static std::vector<BuiltInEnvironment> all{
      built_in<Acrobot>("swing a chain of two links up with a motor at its elbow"),
      built_in<Bandit>("find the best of five arms; a task is their chances"),
      {{refuse_walker}, "BipedalWalker-v3", "walk over rough ground on two legs"},
      built_in<CartPole>("balance a pole by pushing its cart left or right"),
      built_in<MountainCarContinuous>("rock a weak car out of a valley"),
      built_in<Navigation2D>("move to a hidden goal, which is the task"),
      built_in<Pendulum>("swing a rod upright with a weak motor"),
      built_in<PointMass<2>>("steer through a gate in a wall; a task is the gate's place and width"),
      built_in<PointMass<3>>("the same, with the friction in the task too"),
      {{refuse_walker}, "StumpTracks", "walk over stumps; a task is their height and spacing"},
  };
  return all;
}

}  // namespace

const std::vector<BuiltInEnvironment>& built_in_environments() { return environment_table(); }

const BuiltInEnvironment& built_in_environment(std::string_view name) {
  return find_named("environment", name, built_in_environments());
}

void supply_built_in_environment(std::string_view name, EnvironmentType type) {
  find_named("environment", name, environment_table()).make_one = std::move(type.make_one);
}

}  // namespace pullback
