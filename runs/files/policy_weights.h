#pragma once

#include <pullback/algos/learner.h>

namespace pullback {

/// Gives a learner's actor and normaliser the weights of a policy with the same layers. The rest stays.
void take_policy_weights(Learner& learner, const Policy& policy);

}  // namespace pullback
