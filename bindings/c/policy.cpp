// Saving a policy needs the engine, so that is in agent.cpp, which a program that only acts does not link.
#include <pullback/bindings/c/boundary.h>

using namespace pullback::c;
using pullback::Policy;

pullback_status pullback_policy_load(const char* path, pullback_policy** policy) {
  const auto load = [&] { *policy = new pullback_policy{Policy::load(path)}; };
  return guarded(__func__, {{path, "path"}, cleared(policy, "policy")}, load, kBlameFile);
}

pullback_status pullback_policy_from_bytes(const void* bytes, size_t length, pullback_policy** policy) {
  const auto load = [&] {
    *policy = new pullback_policy{Policy::from_bytes(claimed(static_cast<const std::byte*>(bytes), length))};
  };
  return guarded(__func__, {{bytes, "bytes"}, cleared(policy, "policy")}, load, kBlameFile);
}

pullback_status pullback_policy_sizes(const pullback_policy* policy, size_t* observation_size,
                                      size_t* action_size) {
  return guarded(__func__,
                 {{policy, "policy"}, {observation_size, "observation_size"}, {action_size, "action_size"}},
                 [&] {
                   *observation_size = policy->policy.observation_size();
                   *action_size = policy->policy.action_size();
                 });
}

pullback_status pullback_policy_act(const pullback_policy* policy, const float* observations,
                                    size_t observations_length, float* actions, size_t actions_length) {
  const char* const function = __func__;
  return guarded(function, {{policy, "policy"}, {observations, "observations"}, {actions, "actions"}}, [&] {
    const Policy& actor = policy->policy;
    std::vector<float> scratch(actor.scratch_size());
    switch (
        actor.act(claimed(observations, observations_length), claimed(actions, actions_length), scratch)) {
      case Policy::Status::ok: return PULLBACK_OK;
      case Policy::Status::wrong_size:
        return report(PULLBACK_BAD_ARGUMENT, function,
                      "a row has %zu observed floats and %zu of action, but the lengths are %zu and %zu",
                      static_cast<size_t>(actor.observation_size()), static_cast<size_t>(actor.action_size()),
                      observations_length, actions_length);
      case Policy::Status::not_finite:
        return report(PULLBACK_NOT_FINITE, function, "an observation holds an infinity or a NaN");
      default:
        return report(PULLBACK_NOT_FINITE, function, "an observation is so large that the network overflows");
    }
  });
}

void pullback_policy_destroy(pullback_policy* policy) { delete policy; }
