#include <pullback/engine/support/names.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/classic/list.h>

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
BuiltInEnvironment classic(const char* summary) {
  const auto make = [] { return Environment{}; };
  return {{[make] { return std::make_unique<WithKernel<Environment>>(make); }, /*is_plentiful=*/true},
          Environment::kName,
          summary};
}

std::vector<BuiltInEnvironment>& environment_registry() {
#define PULLBACK_ROW(Environment, summary) classic<Environment>(summary),
  static std::vector<BuiltInEnvironment> all{PULLBACK_CLASSIC_ENVIRONMENTS(PULLBACK_ROW)};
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
