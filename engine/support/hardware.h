#pragma once

#include <algorithm>
#include <thread>

#include <pullback/engine/device.h>
#include <pullback/engine/os/os.h>
#include <pullback/engine/ranks.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/support/cpu_quota.h>
#include <pullback/engine/support/names.h>
#include <pullback/kernels/error.h>

namespace pullback {

/// The cores that this process may run on, and has the time for. They can be far fewer than the machine has.
inline int usable_cores() {
  const auto allowed = static_cast<double>(std::ranges::count(os::allowed_cores(), '1'));
  const double cores = allowed > 0 ? allowed : std::thread::hardware_concurrency();
  return std::max(static_cast<int>(std::min(cores, cpu_quota().value_or(cores))), 1);
}

/// This rank's part of those. A launcher may bind each rank to cores of its own, or leave several the same.
inline int own_cores(const Ranks& ranks) {
  return std::max(usable_cores() / place_among_users(ranks, os::allowed_cores()).count, 1);
}

/// "cpu" or "cuda". Only a program that links `pullback::cuda` may leave out `cuda`. Python calls it for
/// every number in an expression, so the usual case allocates nothing.
inline Device find_device(const std::string& name, const Ranks& ranks = {},
                          Device (*cuda)(const Ranks&) = Device::cuda) {
  if (name == "cpu" || find_name("device", name, {"cpu", "cuda"}) == 0) return Device::cpu();
  try {
    if (cuda == nullptr) fail<InputError>("this program does not offer it");
    return cuda(ranks);
  } catch (const InputError& missing) {
    fail<InputError>("cannot use cuda: ", missing.what());
  }
}

}  // namespace pullback
