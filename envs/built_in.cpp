#include <pullback/envs/built_in.h>
#include <pullback/envs/cart_pole.h>
#include <pullback/envs/pendulum.h>

namespace pullback {
namespace {

template <class Environment>
Envs batch_of(int64_t count, uint64_t seed) {
  return envs([] { return Environment{}; }, count, seed);
}

}  // namespace

const std::vector<BuiltInEnvironment>& built_in_environments() {
  static const std::vector<BuiltInEnvironment> all{
      {"CartPole-v1", "balance a pole by pushing its cart left or right", batch_of<CartPole>},
      {"Pendulum-v1", "swing a rod upright with a weak motor", batch_of<Pendulum>},
  };
  return all;
}

const BuiltInEnvironment& built_in_environment(std::string_view name) {
  return find_named("environment", name, built_in_environments());
}

}  // namespace pullback
