/* A control loop with no operating system and no start-up files. */
#include "policy.h"

volatile float sensors[POLICY_OBSERVATION_SIZE], motors[POLICY_ACTION_SIZE];

void reset(void) {
  for (;;) {
    float observation[POLICY_OBSERVATION_SIZE], action[POLICY_ACTION_SIZE];
    for (int i = 0; i < POLICY_OBSERVATION_SIZE; ++i) observation[i] = sensors[i];
    const int failed = policy_act(observation, action);
    for (int i = 0; i < POLICY_ACTION_SIZE; ++i) motors[i] = failed ? 0.0F : action[i];
  }
}
