/* Runs the policy that examples/embed_c saved. A room that is too cold must get more heat than one too warm.
 */
#include <stdio.h>

#include <pullback/c/api.h>

int main(int argc, char** argv) {
  const float rooms[] = {0.4F, 0.5F, -0.4F, 0.5F};
  float powers[2];
  pullback_policy* policy;
  if (pullback_policy_load(argv[argc - 1], &policy) != PULLBACK_OK ||
      pullback_policy_act(policy, rooms, 4, powers, 2) != PULLBACK_OK) {
    fprintf(stderr, "%s\n", pullback_last_error());
    return 1;
  }
  pullback_policy_destroy(policy);
  return powers[0] > powers[1] ? 0 : 1;
}
