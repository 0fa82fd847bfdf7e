#pragma once

#include <iostream>

#include <nlohmann/json.hpp>

#include <pullback/engine/device.h>
#include <pullback/engine/error.h>
#include <pullback/engine/ranks.h>
#include <pullback/engine/support/names.h>

// What several commands share.
namespace pullback::cli {

inline Device find_device(const std::string& name, const Ranks& ranks = {}) {
  if (find_name("device", name, {"cpu", "cuda"}) == 0) return Device::cpu();
  try {
    return Device::cuda(ranks);
  } catch (const InputError& missing) {
    fail<InputError>("cannot use cuda: ", missing.what());
  }
}

inline void print_json(const nlohmann::json& object) {
  std::cout << object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
}

}  // namespace pullback::cli
