/* pullback for C99, and for C++ without exceptions or RTTI. docs/embedding.md has an example.
 *
 * A function that can fail returns a status, and leaves a message for pullback_last_error. A call that is
 * refused changes nothing, except that a handle which it was to create is set to NULL. Every array comes with
 * its length in elements, and holds its rows end to end.
 *
 * A config or an agent is for one thread at a time. Any number of threads may use one policy at once. */
#ifndef PULLBACK_C_API_H
#define PULLBACK_C_API_H

#include <stddef.h>

#include <pullback/version.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pullback_status {
  PULLBACK_OK = 0,
  PULLBACK_BAD_ARGUMENT = 1, /* A null pointer, a wrong length, or an unknown name or value */
  PULLBACK_NOT_FINITE = 2,   /* An infinity or a NaN was given, or arose */
  PULLBACK_OUT_OF_ORDER = 3, /* The call would have been right at another time */
  PULLBACK_BAD_FILE = 4,     /* It cannot be read or written, is damaged, or does not fit the agent */
  PULLBACK_FAILED = 5        /* Anything else, such as a lack of memory */
} pullback_status;

/* The library's version, such as "1.2.3". PULLBACK_VERSION is that of the headers. */
const char* pullback_version(void);

/* Why this thread's latest failure happened. It is never NULL, and holds until the thread's next failure. */
const char* pullback_last_error(void);

typedef struct pullback_config pullback_config; /* What kind of agent to make */
typedef struct pullback_agent pullback_agent;   /* Explores and learns */
typedef struct pullback_policy pullback_policy; /* Only acts, deterministically */

/* Configs */

/* The algorithm is an agent of `pullback train`, by name. One of the two kinds of action must be set next. */
pullback_status pullback_config_create(const char* algorithm, size_t observation_size,
                                       pullback_config** config);
/* An action is `size` floats, each within its bounds. */
pullback_status pullback_config_set_continuous(pullback_config* config, const float* low, const float* high,
                                               size_t size);
/* An action is one float, which holds the index of a choice. */
pullback_status pullback_config_set_discrete(pullback_config* config, size_t choices);
/* An action is `size` floats, each the index of one of so many choices. A button has 2. */
pullback_status pullback_config_set_multi_discrete(pullback_config* config, const size_t* choices,
                                                   size_t size);
/* An observation begins with the pixels of an image, as whole numbers from 0 to 255. The channels run
 * fastest. */
pullback_status pullback_config_set_image(pullback_config* config, size_t height, size_t width,
                                          size_t channels);
/* Each observation is followed by an action mask: a float for each alternative of each choice, which forbids
 * it if it is 0. That holds for the agent and for its policies. */
pullback_status pullback_config_set_masked(pullback_config* config);
/* Sets one of the algorithm's options, "seed", "envs" or "threads", as --set does: "hidden" to "64,64", or
 * "lr" to "[1e-3, 0]". "envs" is how many environments step together. "threads" is how many share an update,
 * the caller's included, and changes no result. Both start as 1. */
pullback_status pullback_config_set(pullback_config* config, const char* name, const char* value);
/* The same for a number, which printf would write wrongly in a locale with decimal commas. */
pullback_status pullback_config_set_number(pullback_config* config, const char* name, double value);
/* Accepts NULL. */
void pullback_config_destroy(pullback_config* config);

/* Agents. The order is act, observe, and update if it is ready. */

/* What followed one environment's action. */
typedef struct pullback_step {
  double reward;
  int terminated; /* Not 0 if the episode really ended, and nothing more can be earned */
  int truncated;  /* Not 0 if it was cut short, as by a time limit */
} pullback_step;

/* The agent does not keep the config. */
pullback_status pullback_agent_create(const pullback_config* config, pullback_agent** agent);
/* Takes an observation from each environment, and writes an exploring action for each. */
pullback_status pullback_agent_act(pullback_agent* agent, const float* observations,
                                   size_t observations_length, float* actions, size_t actions_length);
/* Takes each environment's step, and the observation that it led to, before any reset. After
 * PULLBACK_NOT_FINITE, call it again, or give the step up and act. */
pullback_status pullback_agent_observe(pullback_agent* agent, const pullback_step* steps, size_t steps_length,
                                       const float* next_observations, size_t next_observations_length);
/* Writes 1 if an update is due, and otherwise 0. */
pullback_status pullback_agent_ready(const pullback_agent* agent, int* ready);
/* PULLBACK_NOT_FINITE means that training diverged. The weights stay finite, but may have moved. */
pullback_status pullback_agent_update(pullback_agent* agent);
/* Says how far training has come, from 0 to 1. An agent with a schedule refuses to update until it is told.
 */
pullback_status pullback_agent_set_progress(pullback_agent* agent, double progress);
/* Calls `receive` with each metric's mean since the last call, or with NaN if there was no update. */
pullback_status pullback_agent_take_metrics(pullback_agent* agent,
                                            void (*receive)(void* context, const char* name, double value),
                                            void* context);
/* Between steps, writes all that is needed to continue exactly. pullback_policy_load reads the file too. */
pullback_status pullback_agent_save(const pullback_agent* agent, const char* path);
/* Takes such a file, a checkpoint or a run's folder, from an agent with the same options but the seed. Act
 * comes next, or update if it is ready. */
pullback_status pullback_agent_load(pullback_agent* agent, const char* path);
/* Takes only what was learned, from any of those or a best.safetensors, and needs only the same networks. */
pullback_status pullback_agent_load_weights(pullback_agent* agent, const char* path);
/* A snapshot, which does not depend on the agent. */
pullback_status pullback_agent_policy(const pullback_agent* agent, pullback_policy** policy);
/* Accepts NULL. */
void pullback_agent_destroy(pullback_agent* agent);

/* Policies */

/* Takes a policy's file, an agent's file, a checkpoint or a run's folder. */
pullback_status pullback_policy_load(const char* path, pullback_policy** policy);
/* Takes such a file's contents, and does not keep them. */
pullback_status pullback_policy_from_bytes(const void* bytes, size_t length, pullback_policy** policy);
/* Writes the policy alone, as `pullback export --format safetensors` does. */
pullback_status pullback_policy_save(const pullback_policy* policy, const char* path);
/* The floats in one observation with any mask, and in one action. */
pullback_status pullback_policy_sizes(const pullback_policy* policy, size_t* observation_size,
                                      size_t* action_size);
/* Takes any number of observations, and writes as many actions. It never locks, and never allocates unless a
 * layer is over 2048 wide. If the network overflows, some of the actions may have been written. */
pullback_status pullback_policy_act(const pullback_policy* policy, const float* observations,
                                    size_t observations_length, float* actions, size_t actions_length);
/* The floats of memory for one observation, or 0. */
pullback_status pullback_policy_state_size(const pullback_policy* policy, size_t* state_size);
/* Acts with any policy. It updates the states, which begin an episode as zeros, and without memory may be
 * NULL. */
pullback_status pullback_policy_step(const pullback_policy* policy, const float* observations,
                                     size_t observations_length, float* states, size_t states_length,
                                     float* actions, size_t actions_length);
/* Accepts NULL. */
void pullback_policy_destroy(pullback_policy* policy);

#ifdef __cplusplus
}
#endif

#endif
