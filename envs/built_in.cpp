#include <pullback/engine/backend/backend.h>
#include <pullback/engine/support/names.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/classic/list.h>
#include <pullback/envs/tensor/quadrotor.h>
#include <pullback/envs/tensor/swing_up.h>

namespace pullback {
namespace {

template <class Environment>
BuiltInEnvironment classic(const char* summary) {
  const auto make = [] { return Environment{}; };
  const auto find = [](Device device) { return device.backend().find_external(Environment::kName); };
  return {{[make, find] { return std::make_unique<detail::WithKernel<Environment>>(make, find); },
           /*is_plentiful=*/true},
          Environment::kName,
          summary};
}

std::vector<BuiltInEnvironment>& environment_registry() {
#define PULLBACK_ROW(Environment, summary) classic<Environment>(summary),
  static std::vector<BuiltInEnvironment> all{
      PULLBACK_CLASSIC_ENVIRONMENTS(PULLBACK_ROW)
          named_environment("CartPoleSwingUp", "swing a cart's pole up and balance it; it has gradients",
                            [] { return CartPoleSwingUp(); }),
      named_environment("Quadrotor", "recover to a hover; it has gradients, and a task is its mass",
                        [] { return Quadrotor(); })};
#undef PULLBACK_ROW
  return all;
}

}  // namespace

void register_environment(BuiltInEnvironment environment) {
  require_new_name("environment", environment.name, environment_registry());
  if (environment.name.starts_with(kFromPython))
    fail<InputError>("only an environment from Python has a name that begins with ", kFromPython);
  environment_registry().push_back(std::move(environment));
}

const std::vector<BuiltInEnvironment>& built_in_environments() { return environment_registry(); }

const BuiltInEnvironment& built_in_environment(std::string_view name) {
  try {
    return find_named("environment", name, built_in_environments());
  } catch (const InputError&) {
    if (name != "BipedalWalker-v3" && name != "StumpTracks") throw;
    fail<InputError>("to use ", name, ", a program must link pullback::walker and call offer_walker()");
  }
}

}  // namespace pullback
