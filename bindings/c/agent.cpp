#include <pullback/bindings/c/boundary.h>
#include <pullback/bindings/c/config.h>

using namespace pullback::c;
using pullback::fail;

struct pullback_agent : pullback::HostedAgent {
  explicit pullback_agent(const pullback::HostedConfig& config)
      : HostedAgent(config), steps(config.spec.count) {}

  std::vector<pullback::Step> steps;
};

pullback_status pullback_agent_create(const pullback_config* config, pullback_agent** agent) {
  return guarded(__func__, {{config, "config"}, cleared(agent, "agent")}, [&] {
    if (config->hosted.spec.action.size() == 0)
      fail<pullback::InputError>(
          "the config has no actions; call pullback_config_set_continuous or _set_discrete");
    pullback::HostedConfig hosted = config->hosted;
    if (config->is_masked)
      hosted.spec.observation = pullback::Masked(hosted.spec.observation, hosted.spec.action);
    *agent = new pullback_agent(hosted);
  });
}

pullback_status pullback_agent_act(pullback_agent* agent, const float* observations,
                                   size_t observations_length, float* actions, size_t actions_length) {
  return guarded(__func__, {{agent, "agent"}, {observations, "observations"}, {actions, "actions"}}, [&] {
    agent->loop.act(claimed(observations, observations_length), claimed(actions, actions_length));
  });
}

pullback_status pullback_agent_observe(pullback_agent* agent, const pullback_step* steps, size_t steps_length,
                                       const float* next_observations, size_t next_observations_length) {
  return guarded(__func__, {{agent, "agent"}, {steps, "steps"}, {next_observations, "next_observations"}},
                 [&] {
                   std::vector<pullback::Step>& copies = agent->steps;
                   if (steps_length != copies.size())
                     fail<pullback::InputError>("there must be a step for each of ", copies.size(),
                                                " environments, but there are ", steps_length);
                   for (size_t i = 0; i < steps_length; ++i)
                     copies[i] = {steps[i].reward, steps[i].terminated != 0, steps[i].truncated != 0};
                   agent->loop.observe(copies, claimed(next_observations, next_observations_length));
                 });
}

pullback_status pullback_agent_ready(const pullback_agent* agent, int* ready) {
  return guarded(__func__, {{agent, "agent"}, {ready, "ready"}},
                 [&] { *ready = agent->loop.ready() ? 1 : 0; });
}

pullback_status pullback_agent_update(pullback_agent* agent) {
  return guarded(__func__, {{agent, "agent"}}, [&] { agent->update(); });
}

pullback_status pullback_agent_set_progress(pullback_agent* agent, double progress) {
  return guarded(__func__, {{agent, "agent"}}, [&] { agent->set_progress(progress); });
}

pullback_status pullback_agent_take_metrics(pullback_agent* agent,
                                            void (*receive)(void* context, const char* name, double value),
                                            void* context) {
  return guarded(__func__, {{agent, "agent"}, {reinterpret_cast<const void*>(receive), "receive"}}, [&] {
    for (const auto& [name, value] : agent->learner->take_metrics()) receive(context, name.c_str(), value);
  });
}

pullback_status pullback_agent_save(const pullback_agent* agent, const char* path) {
  const auto save = [&] { agent->save(path); };
  return guarded(__func__, {{agent, "agent"}, {path, "path"}}, save, kBlameFile);
}

pullback_status pullback_agent_load(pullback_agent* agent, const char* path) {
  const auto load = [&] { agent->load(path); };
  return guarded(__func__, {{agent, "agent"}, {path, "path"}}, load, kBlameFile);
}

pullback_status pullback_agent_load_weights(pullback_agent* agent, const char* path) {
  const auto load = [&] { agent->load_weights(path); };
  return guarded(__func__, {{agent, "agent"}, {path, "path"}}, load, kBlameFile);
}

pullback_status pullback_agent_policy(const pullback_agent* agent, pullback_policy** policy) {
  return guarded(__func__, {{agent, "agent"}, cleared(policy, "policy")},
                 [&] { *policy = new pullback_policy{agent->learner->policy()}; });
}

void pullback_agent_destroy(pullback_agent* agent) { delete agent; }

pullback_status pullback_policy_save(const pullback_policy* policy, const char* path) {
  return guarded(
      __func__, {{policy, "policy"}, {path, "path"}}, [&] { policy->policy.save(path); }, kBlameFile);
}
