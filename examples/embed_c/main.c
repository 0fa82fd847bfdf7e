/* A thermostat learns through the C API, is saved, and its policy is loaded and run. It exits with 0 only if
 * it learned. This is C99, and C++ too.
 *
 *   embed_c [ppo|ddpg|td3 [SEED [FILE]]] */
#include <stdio.h>
#include <stdlib.h>

#include <pullback/c/api.h>

enum { kMinutesPerDay = 40, kObservationSize = 2 };

typedef struct Room {
  float warmth, wanted;
  int minute;
} Room;

static float chance(void) { return (float)rand() / (float)RAND_MAX; }

static Room new_room(void) {
  Room room;
  room.warmth = chance();
  room.wanted = chance();
  room.minute = 0;
  return room;
}

static void sense(const Room* room, float* observation) {
  observation[0] = room->wanted - room->warmth;
  observation[1] = room->warmth;
}

/* Takes the heater's power, from 0 to 2, and returns minus the error. */
static double heat(Room* room, float power) {
  room->warmth += 0.2F * (power - room->warmth);
  ++room->minute;
  return (double)(room->warmth > room->wanted ? room->wanted - room->warmth : room->warmth - room->wanted);
}

static void check(pullback_status status) {
  if (status == PULLBACK_OK) return;
  fprintf(stderr, "%s\n", pullback_last_error());
  exit(EXIT_FAILURE);
}

static pullback_agent* new_agent(const char* algorithm, const char* seed) {
  const float low = 0, high = 2;
  pullback_config* config;
  pullback_agent* agent;
  check(pullback_config_create(algorithm, kObservationSize, &config));
  check(pullback_config_set_continuous(config, &low, &high, 1));
  check(pullback_config_set(config, "seed", seed));
  check(pullback_config_set(config, "hidden", "32,32"));
  check(pullback_config_set_number(config, "batch", 64));
  check(pullback_config_set_number(config, "gamma", 0.8));
  check(pullback_agent_create(config, &agent));
  pullback_config_destroy(config);
  return agent;
}

static void train(pullback_agent* agent, int days) {
  for (int day = 0; day < days; ++day) {
    for (Room room = new_room(); room.minute < kMinutesPerDay;) {
      float observation[kObservationSize], power;
      pullback_step step;
      int ready;
      sense(&room, observation);
      check(pullback_agent_act(agent, observation, kObservationSize, &power, 1));
      step.reward = heat(&room, power);
      step.terminated = 0;
      step.truncated = room.minute == kMinutesPerDay;
      sense(&room, observation);
      check(pullback_agent_observe(agent, &step, 1, observation, kObservationSize));
      check(pullback_agent_ready(agent, &ready));
      if (ready) check(pullback_agent_update(agent));
    }
  }
}

static double mean_error(const pullback_policy* policy, int days) {
  double total = 0;
  for (int day = 0; day < days; ++day) {
    for (Room room = new_room(); room.minute < kMinutesPerDay;) {
      float observation[kObservationSize], power;
      sense(&room, observation);
      check(pullback_policy_act(policy, observation, kObservationSize, &power, 1));
      total -= heat(&room, power);
    }
  }
  return total / (days * kMinutesPerDay);
}

int main(int argc, char** argv) {
  const char* file = argc > 3 ? argv[3] : "thermostat.safetensors";
  pullback_agent* agent = new_agent(argc > 1 ? argv[1] : "ppo", argc > 2 ? argv[2] : "1");
  train(agent, 500);
  check(pullback_agent_save(agent, file));
  pullback_agent_destroy(agent);

  pullback_policy* policy;
  check(pullback_policy_load(file, &policy));
  const double error = mean_error(policy, 100);
  pullback_policy_destroy(policy);
  printf("Mean error %.3f; no constant power does better than about 0.25\n", error);
  return error < 0.08 ? EXIT_SUCCESS : EXIT_FAILURE;
}
