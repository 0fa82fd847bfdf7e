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

pullback_status pullback_policy_state_size(const pullback_policy* policy, size_t* state_size) {
  return guarded(__func__, {{policy, "policy"}, {state_size, "state_size"}},
                 [&] { *state_size = policy->policy.state_size(); });
}

namespace {

pullback_status step(const char* function, const Policy& actor, std::span<const float> observations,
                     std::span<float> states, std::span<float> actions) {
  std::vector<float> scratch(actor.scratch_size());
  switch (actor.step(observations, states, actions, scratch)) {
    case Policy::Status::ok: return PULLBACK_OK;
    case Policy::Status::wrong_size:
      if (actor.state_size() > 0 || !states.empty()) {
        return report(PULLBACK_BAD_ARGUMENT, function,
                      "for pullback_policy_step a row has %zu observed floats, %zu of state and %zu of "
                      "action, but the lengths are %zu, %zu and %zu",
                      static_cast<size_t>(actor.observation_size()), static_cast<size_t>(actor.state_size()),
                      static_cast<size_t>(actor.action_size()), observations.size(), states.size(),
                      actions.size());
      }
      return report(PULLBACK_BAD_ARGUMENT, function,
                    "a row has %zu observed floats and %zu of action, but the lengths are %zu and %zu",
                    static_cast<size_t>(actor.observation_size()), static_cast<size_t>(actor.action_size()),
                    observations.size(), actions.size());
    case Policy::Status::not_finite:
      return report(PULLBACK_NOT_FINITE, function,
                    "an observation holds an infinity or a NaN, or a state does");
    case Policy::Status::allows_nothing:
      return report(PULLBACK_BAD_ARGUMENT, function, "an action mask allows nothing");
    default:
      return report(PULLBACK_NOT_FINITE, function, "an observation is so large that the network overflows");
  }
}

}  // namespace

pullback_status pullback_policy_act(const pullback_policy* policy, const float* observations,
                                    size_t observations_length, float* actions, size_t actions_length) {
  const char* const function = __func__;
  return guarded(function, {{policy, "policy"}, {observations, "observations"}, {actions, "actions"}}, [&] {
    return step(function, policy->policy, claimed(observations, observations_length), {},
                claimed(actions, actions_length));
  });
}

pullback_status pullback_policy_step(const pullback_policy* policy, const float* observations,
                                     size_t observations_length, float* states, size_t states_length,
                                     float* actions, size_t actions_length) {
  const char* const function = __func__;
  return guarded(function, {{policy, "policy"}, {observations, "observations"}, {actions, "actions"}}, [&] {
    return step(function, policy->policy, claimed(observations, observations_length),
                claimed(states, states == nullptr ? 0 : states_length), claimed(actions, actions_length));
  });
}

void pullback_policy_destroy(pullback_policy* policy) { delete policy; }
