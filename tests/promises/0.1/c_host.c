/* Calls every function of the C API. It exits with 0 if each does what it should. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pullback/c/api.h>

static void require(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d failed. The last error: %s\n", line, pullback_last_error());
  exit(1);
}
#define REQUIRE(condition) require(condition, __LINE__)
#define OK(call) REQUIRE((call) == PULLBACK_OK)

static void keep_entropy(void* context, const char* name, double value) {
  if (strcmp(name, "entropy") == 0) *(double*)context = value;
}

/* It pays to choose the arm whose number is observed, so each action should equal its observation. */
static const float arms[2] = {0, 1};

static void require_right_arms(pullback_policy* policy) {
  size_t observation_size = 0, action_size = 0;
  float actions[2];
  OK(pullback_policy_sizes(policy, &observation_size, &action_size));
  REQUIRE(observation_size == 1 && action_size == 1);
  OK(pullback_policy_act(policy, arms, 2, actions, 2));
  REQUIRE(actions[0] == 0 && actions[1] == 1);
  pullback_policy_destroy(policy);
}

static pullback_agent* new_chooser(void) {
  pullback_config* config;
  pullback_agent* agent;
  OK(pullback_config_create("ppo", 1, &config));
  OK(pullback_config_set_discrete(config, 2));
  OK(pullback_config_set(config, "hidden", "8"));
  OK(pullback_config_set(config, "lr", "[1e-2, 0]"));
  OK(pullback_config_set_number(config, "envs", 2));
  OK(pullback_config_set_number(config, "rollout", 32));
  OK(pullback_agent_create(config, &agent));
  pullback_config_destroy(config);
  return agent;
}

static void train_chooser(pullback_agent* agent) {
  for (int step = 0; step < 512; ++step) {
    float actions[2];
    int ready;
    OK(pullback_agent_act(agent, arms, 2, actions, 2));
    const pullback_step steps[2] = {{1 - actions[0], 1, 0},
                                    {.reward = actions[1], .terminated = 1, .truncated = 0}};
    OK(pullback_agent_observe(agent, steps, 2, arms, 2));
    OK(pullback_agent_set_progress(agent, step / 512.0));
    OK(pullback_agent_ready(agent, &ready));
    if (ready) OK(pullback_agent_update(agent));
  }
  double entropy = NAN;
  OK(pullback_agent_take_metrics(agent, keep_entropy, &entropy));
  REQUIRE(entropy > 0 && entropy < 0.6931); /* log 2 */
}

static void learn_save_and_act(void) {
  pullback_agent *agent = new_chooser(), *loaded = new_chooser();
  pullback_policy* policy;
  train_chooser(agent);
  OK(pullback_agent_save(agent, "chooser.safetensors"));
  OK(pullback_agent_load(loaded, "chooser.safetensors"));
  OK(pullback_agent_policy(loaded, &policy));
  OK(pullback_policy_save(policy, "choices.safetensors"));
  require_right_arms(policy);
  pullback_agent_destroy(agent);
  pullback_agent_destroy(loaded);

  OK(pullback_policy_load("chooser.safetensors", &policy));
  require_right_arms(policy);

  static char bytes[1 << 16];
  FILE* file = fopen("choices.safetensors", "rb");
  REQUIRE(file != NULL);
  OK(pullback_policy_from_bytes(bytes, fread(bytes, 1, sizeof bytes, file), &policy));
  fclose(file);
  require_right_arms(policy);
}

static void refuse_with_numbered_statuses(const char* algorithm) {
  const float low = 3, high = 4, observation = 0, not_a_number = NAN;
  float action;
  pullback_config* config;
  pullback_agent* agent;
  OK(pullback_config_create(algorithm, 1, &config));
  OK(pullback_config_set_continuous(config, &low, &high, 1));
  REQUIRE(pullback_config_set(config, "no_such_option", "1") == 1);
  OK(pullback_agent_create(config, &agent));
  REQUIRE(pullback_agent_act(agent, &not_a_number, 1, &action, 1) == 2);
  REQUIRE(pullback_agent_update(agent) == 3);
  REQUIRE(pullback_agent_load(agent, "absent") == 4);
  OK(pullback_agent_act(agent, &observation, 1, &action, 1));
  REQUIRE(action >= low && action <= high);
  pullback_agent_destroy(agent);
  pullback_config_destroy(config);
}

int main(void) {
  const pullback_status statuses[] = {PULLBACK_OK,           PULLBACK_BAD_ARGUMENT, PULLBACK_NOT_FINITE,
                                      PULLBACK_OUT_OF_ORDER, PULLBACK_BAD_FILE,     PULLBACK_FAILED};
  for (int number = 0; number < 6; ++number) REQUIRE((int)statuses[number] == number);
  REQUIRE(strcmp(pullback_version(), PULLBACK_VERSION) == 0);
  learn_save_and_act();
  refuse_with_numbered_statuses("ppo");
  refuse_with_numbered_statuses("ddpg");
  refuse_with_numbered_statuses("td3");
  return 0;
}
