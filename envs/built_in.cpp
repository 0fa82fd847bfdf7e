#include <pullback/envs/acrobot.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/cart_pole.h>
#include <pullback/envs/mountain_car.h>
#include <pullback/envs/pendulum.h>

namespace pullback {
namespace {

template <class Environment>
BuiltInEnvironment built_in(const char* summary) {
  const auto make_one = []() -> std::unique_ptr<AnyEnvironment> {
    const auto make = [] { return Environment{}; };
    return std::make_unique<detail::Erased<Environment>>(make);
  };
  return {Environment::kName, summary, make_one};
}

}  // namespace

const std::vector<BuiltInEnvironment>& built_in_environments() {
  static const std::vector<BuiltInEnvironment> all{
      built_in<Acrobot>("swing a chain of two links up with a motor at its elbow"),
      built_in<CartPole>("balance a pole by pushing its cart left or right"),
      built_in<MountainCarContinuous>("rock a weak car out of a valley"),
      built_in<Pendulum>("swing a rod upright with a weak motor"),
  };
  return all;
}

const BuiltInEnvironment& built_in_environment(std::string_view name) {
  return find_named("environment", name, built_in_environments());
}

}  // namespace pullback
