#include <nanobind/ndarray.h>

#include <pullback/algos/policy/file.h>
#include <pullback/algos/policy/import.h>
#include <pullback/algos/policy/parts.h>
#include <pullback/bindings/python/binding/binding.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/names.h>
#include <pullback/runs/config/hosted_agent.h>
#include <pullback/runs/export.h>

namespace pullback::python {
namespace {

HostedConfig config_of(const std::string& algorithm, const BatchSpec& spec,
                       const std::map<std::string, std::string>& options, nb::handle network) {
  HostedConfig config(algorithm, spec);
  config.network = network_factory(network);
  for (const auto& [name, value] : options) config.set(name, value);
  return config;
}

/// Its arrays come and go as float32 tensors on the CPU, wherever it works.
class PythonAgent : public HostedAgent {
 public:
  PythonAgent(const std::string& algorithm, const Spec& spec, int64_t count,
              const std::map<std::string, std::string>& options, const std::string& device,
              nb::handle network)
      : HostedAgent(config_of(algorithm, {spec, count}, options, network), find_device(device)),
        steps_(count),
        actions_(count * spec.action.size()) {}

  Tensor act(const Tensor& observations) {
    loop.act(observations.data<float>(), actions_);
    return tensor(actions_, {std::ssize(steps_), std::ssize(actions_) / std::ssize(steps_)});
  }

  /// From one that has not acted yet, but may have been given weights or its progress.
  void take_over(const PythonAgent& other) {
    assign(learner->learned(), other.learner->learned());
    if (other.progress) set_progress(*other.progress);
    progress = other.progress;
  }

  std::optional<double> progress;

  void observe(const Tensor& rewards, const Tensor& terminated, const Tensor& truncated, const Tensor& next) {
    const auto earned = rewards.data<float>(), ended = terminated.data<float>(),
               cut = truncated.data<float>();
    if (earned.size() != steps_.size() || ended.size() != steps_.size() || cut.size() != steps_.size())
      fail<InputError>("there must be a step for each of ", steps_.size(), " environments");
    for (size_t i = 0; i < steps_.size(); ++i) steps_[i] = {earned[i], ended[i] != 0, cut[i] != 0};
    loop.observe(steps_, next.data<float>());
  }

 private:
  std::vector<Step> steps_;
  std::vector<float> actions_;
};

}  // namespace

void bind_agents(nb::module_& module) {
  nb::class_<Policy>(module, "Policy")
      .def_static("load", &Policy::load)
      .def_static("of", [](nb::handle make, const Tensors& weights,
                           const Spec& spec) { return policy_of(network_factory(make), weights, spec); })
      .def("save", &Policy::save)
      .def_static(
          "from_torch",
          [](const std::filesystem::path& file, const Spec& spec, const std::string& activation,
             const std::vector<std::string>& layers, std::optional<bool> squashes,
             const std::vector<double>& mean, const std::vector<double>& variance) {
            return import_policy(file, spec,
                                 {find_value<Activation>("activation", activation, kActivationNames), layers,
                                  squashes, mean, variance});
          },
          "file"_a, "spec"_a, "activation"_a, "layers"_a, "squashes"_a.none(), "mean"_a, "variance"_a)
      .def("export",
           [](const Policy& policy, const std::filesystem::path& file, const std::string& format,
              const std::string& name) {
             export_policy(policy, file, find_value<ExportFormat>("format", format, kExportFormatNames),
                           name);
           })
      .def("step",
           [](const Policy& policy, const Tensor& observations,
              const nb::ndarray<float, nb::c_contig, nb::device::cpu>& states) {
             return policy(observations, {states.data(), states.size()});
           })
      .def("act", [](const Policy& policy, const Tensor& observations) { return policy(observations); })
      .def_prop_ro("state_size", &Policy::state_size)
      .def_prop_ro("spaces", [](const Policy& policy) { return write_spaces(policy.parts().spaces); })
      .def_prop_ro("origin", [](const Policy& policy) {
        return nb::bytes(policy.parts().origin.data(), policy.parts().origin.size());
      });
  module.def("load_with_environment", [](const std::filesystem::path& path) {
    TensorReader file = open_policy_file(path);
    const Policy policy = read_policy(file);
    return std::pair(policy, file.metadata["environment"]);
  });
  nb::class_<PythonAgent>(module, "Agent")
      .def(nb::init<const std::string&, const Spec&, int64_t, const std::map<std::string, std::string>&,
                    const std::string&, nb::handle>(),
           "algorithm"_a, "spec"_a, "count"_a, "options"_a, "device"_a, "network"_a.none())
      .def("act", &PythonAgent::act)
      .def("observe", &PythonAgent::observe)
      .def("take_over", &PythonAgent::take_over)
      .def("abandon_step", [](PythonAgent& agent) { agent.loop.abandon_step(); })
      .def("ready", [](const PythonAgent& agent) { return agent.loop.ready(); })
      .def("update", &PythonAgent::update, Unlocked())
      .def("set_progress",
           [](PythonAgent& agent, double progress) {
             agent.set_progress(progress);
             agent.progress = progress;
           })
      .def("save", &PythonAgent::save, Uninterrupted())
      .def("load", &PythonAgent::load, Uninterrupted())
      .def("load_weights", &PythonAgent::load_weights, Uninterrupted())
      .def("policy", [](const PythonAgent& agent) { return agent.learner->policy(); })
      .def("state", [](const PythonAgent& agent) { return agent.learner->state(); })
      .def("take_metrics", [](const PythonAgent& agent) { return by_name(agent.learner->take_metrics()); });
}

}  // namespace pullback::python
