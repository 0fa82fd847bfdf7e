#pragma once

#include <pullback/algos/policy.h>

namespace pullback {

/// The policy as one C99 header that needs only <math.h> and <stdint.h>. With the default name it defines
/// POLICY_OBSERVATION_SIZE, POLICY_ACTION_SIZE and policy_act(), or with memory POLICY_STATE_SIZE and
/// policy_step(). With action masks, either takes one of POLICY_MASK_SIZE bytes. The name must be a C
/// identifier.
std::string to_c_header(const Policy& policy, const std::string& name = "policy");

}  // namespace pullback
