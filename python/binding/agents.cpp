#include <pullback/engine/ops.h>
#include <pullback/python/binding/binding.h>
#include <pullback/runs/config.h>

namespace pullback::python {
namespace {

Tensor act(const Policy& policy, const Tensor& observations) {
  const int64_t count = observations.count() / policy.observation_size();
  std::vector<float> actions(count * policy.action_size()), scratch(policy.scratch_size());
  const Policy::Status status = policy.act(observations.data<float>(), actions, scratch);
  if (status == Policy::Status::not_finite) fail<NonFiniteError>("an observation holds an infinity or a NaN");
  if (status == Policy::Status::overflow) fail<NonFiniteError>("an observation is too large for this policy");
  if (status != Policy::Status::ok) fail("this policy cannot act on ", describe(observations));
  return tensor(actions, {count, policy.action_size()});
}

/// An agent whose tensors come and go on the CPU, wherever it works.
struct HostedAgent {
  HostedAgent(const Config& config, const Spec& spec, int64_t count, const std::string& device_name)
      : device(find_device(device_name)) {
    const auto* recipe = dynamic_cast<const AgentRecipe*>(&config.recipe());
    if (recipe == nullptr)
      fail<InputError>(config.algorithm(),
                       " chooses the tasks that it plays, so it needs train() to own the loop");
    agent = recipe->make_agent(
        {spec, count}, {.environment = {}, .seed = static_cast<uint64_t>(config.seed), .device = device});
  }

  Tensor act(const Tensor& observations) const {
    return agent->act(observations.to(device)).to(Device::cpu());
  }
  void observe(const Tensor& rewards, const Tensor& terminated, const Tensor& truncated,
               const Tensor& next) const {
    agent->observe({rewards.to(device), terminated.to(device), truncated.to(device), next.to(device)});
  }

  Device device;
  std::unique_ptr<Agent> agent;
};

}  // namespace

void bind_agents(nb::module_& module) {
  nb::class_<Policy>(module, "Policy")
      .def_static("load", &Policy::load)
      .def("save", &Policy::save)
      .def("act", act)
      .def_prop_ro("observation_size", &Policy::observation_size)
      .def_prop_ro("action", [](const Policy& policy) { return policy.parts().action; });
  nb::class_<HostedAgent>(module, "Agent")
      .def(nb::init<const Config&, const Spec&, int64_t, const std::string&>())
      .def("act", &HostedAgent::act)
      .def("observe", &HostedAgent::observe)
      .def("ready", [](const HostedAgent& hosted) { return hosted.agent->ready(); })
      .def(
          "update", [](const HostedAgent& hosted) { hosted.agent->update(); }, Unlocked())
      .def("set_progress",
           [](const HostedAgent& hosted, double progress) { hosted.agent->set_progress(progress); })
      .def("policy", [](const HostedAgent& hosted) { return hosted.agent->policy(); })
      .def("state", [](const HostedAgent& hosted) { return hosted.agent->state(); })
      .def("take_metrics", [](const HostedAgent& hosted) { return by_name(hosted.agent->take_metrics()); });
}

}  // namespace pullback::python
