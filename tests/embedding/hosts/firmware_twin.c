/* What firmware.c should print, by the library. */
#include <stdio.h>

#include <pullback/c/api.h>

int main(void) {
  float state[32] = {0}, action;
  pullback_policy* policy;
  if (pullback_policy_load("run", &policy) != PULLBACK_OK) return 1;
  for (int step = 0; step < 100; ++step) {
    const float observation[] = {(float)(step % 5) / 4, (float)(step % 3) / -2, 1};
    if (pullback_policy_step(policy, observation, 3, state, 32, &action, 1) != PULLBACK_OK) return 1;
    printf("%.0f\n", (action + 3) * 1e6);
  }
  pullback_policy_destroy(policy);
  return 0;
}
