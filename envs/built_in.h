#pragma once

#include <pullback/envs/envs.h>

namespace pullback {

struct BuiltInEnvironment {
  std::string name, summary;
  std::unique_ptr<AnyEnvironment> (*make_one)();

  Envs make(int64_t count, uint64_t seed, Device device = {}) const {
    return {make_one, count, seed, device, name};
  }
};

const std::vector<BuiltInEnvironment>& built_in_environments();

/// Takes any letter case. Throws `InputError` with the nearest name.
const BuiltInEnvironment& built_in_environment(std::string_view name);

}  // namespace pullback
