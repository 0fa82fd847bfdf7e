/* Runs the C snippets, and prints only what goes wrong. */
#include <math.h>
#include <stdio.h>

#include <pullback/c/api.h>

#include "policy.h"

static int agent_acts(void) {
  const float low[] = {-2}, high[] = {2}, observation[] = {1, 0, 0};
  float action = NAN;
#include "embedding/the-c-api.c"
  const pullback_status status = pullback_agent_act(agent, observation, 3, &action, 1);
  pullback_agent_destroy(agent);
  pullback_config_destroy(config);
  return status == PULLBACK_OK && fabsf(action) <= 2;
}

static int export_acts_as_its_run(void) {
#include "files/exported-policies.c"
  pullback_policy* policy = NULL;
  float expected = NAN;
  pullback_policy_load("run", &policy);
  pullback_policy_act(policy, observation, POLICY_OBSERVATION_SIZE, &expected, 1);
  pullback_policy_destroy(policy);
  return status == 0 && fabsf(action[0] - expected) < 1e-5F;
}

int main(void) {
  if (!agent_acts()) puts("the agent did not act");
  if (!export_acts_as_its_run()) puts("the exported policy differs from its run's");
  return 0;
}
