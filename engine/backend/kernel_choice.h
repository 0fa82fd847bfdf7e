#pragma once

#include <cstdlib>
#include <span>

#include <pullback/engine/support/names.h>
#include <pullback/kernels/error.h>

namespace pullback {

/// Of the kernels that the processor supports, the fastest, or those that PULLBACK_CPU_KERNELS names.
template <class Kernels>
const Kernels& chosen_kernels(std::span<const Kernels* const> supported) {
  if (supported.empty())
    fail<InputError>(
        "this build has no kernels for this processor; give CMake PULLBACK_LEAN=OFF, and baseline in "
        "PULLBACK_CPU_KERNELS");
  const char* wanted = std::getenv("PULLBACK_CPU_KERNELS");
  if (wanted == nullptr || *wanted == '\0') return *supported.back();
  std::vector<std::string> names;
  for (const Kernels* kernels : supported) names.emplace_back(kernels->name);
  return *supported[find_name("or unsupported PULLBACK_CPU_KERNELS", wanted, names)];
}

}  // namespace pullback
