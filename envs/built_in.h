#pragma once

#include <pullback/envs/envs.h>

namespace pullback {

using MakeEnvironment = std::unique_ptr<AnyEnvironment> (*)();

template <class Environment>
std::unique_ptr<AnyEnvironment> make_erased() {
  const auto make = [] { return Environment{}; };
  return std::make_unique<detail::Erased<Environment>>(make);
}

struct BuiltInEnvironment : EnvironmentType {
  std::string summary;
};

const std::vector<BuiltInEnvironment>& built_in_environments();

/// Takes any letter case. Throws `InputError` with the nearest name.
const BuiltInEnvironment& built_in_environment(std::string_view name);

/// For an optional library, whose environment is always listed but cannot be made until it is supplied.
void supply_built_in_environment(std::string_view name, MakeEnvironment make_one);

}  // namespace pullback
