#include <nanobind/stl/tuple.h>

#include <pullback/bindings/python/binding/environments.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/support/spaces_json.h>
#include <pullback/walker/walker.h>

namespace pullback::python {
namespace {

using Floats = std::vector<float>;

/// One built-in environment, for pullback/envs.py to present to Gymnasium.
class Simulator {
 public:
  explicit Simulator(const std::string& name)
      : environment_(built_in_environment(name).make_one()),
        spec_(environment_->spec()),
        seen_(spec_.observation.size()) {}

  const Spec& spec() const { return spec_; }
  void set_task(const Floats& task) { environment_->set_task({task.data(), std::ssize(task)}); }
  Floats reset(uint64_t seed) {
    rng_ = Rng(stream_key(seed, "environment"));
    environment_->reset(rng_, {seen_.data(), std::ssize(seen_)});
    return seen_;
  }
  std::tuple<Floats, double, bool, bool> step(const Floats& action) {
    const Step step =
        environment_->step({action.data(), std::ssize(action)}, rng_, {seen_.data(), std::ssize(seen_)});
    return {seen_, step.reward, step.terminated, step.truncated};
  }

 private:
  std::unique_ptr<detail::AnyEnvironment> environment_;
  Spec spec_;
  Floats seen_;
  Rng rng_;
};

}  // namespace

void bind_environments(nb::module_& module) {
  offer_walker();
  nb::class_<Space>(module, "Space")
      .def_static("box", [](const Floats& low, const Floats& high) -> Space { return Box(low, high); })
      .def_static("discrete", [](int64_t count) -> Space { return Discrete(count); })
      .def_ro("low", &Space::low)
      .def_ro("high", &Space::high)
      .def_ro("choices", &Space::choices);
  nb::class_<Spec>(module, "Spec")
      .def("__init__",
           [](Spec* self, const std::string& spaces, const std::string& origin) {
             const auto [observation, action] = read_spaces(spaces);
             new (self) Spec{
                 .observation = observation, .action = action, .resume = Resume::replay, .origin = origin};
           })
      .def_ro("observation", &Spec::observation)
      .def_ro("action", &Spec::action)
      .def("become_vector",
           [](Spec& spec, bool has_idle_steps) {
             spec.resume = Resume::restart;
             spec.has_idle_steps = has_idle_steps;
           })
      .def_rw("task", &Spec::task)
      .def_rw("max_steps", &Spec::max_steps);
  nb::class_<Simulator>(module, "Simulator")
      .def(nb::init<const std::string&>())
      .def_prop_ro("spec", &Simulator::spec)
      .def("set_task", &Simulator::set_task)
      .def("reset", &Simulator::reset)
      .def("step", &Simulator::step);
  module.def("built_in_environments", [] {
    std::vector<std::string> names;
    for (const BuiltInEnvironment& environment : built_in_environments()) names.push_back(environment.name);
    return names;
  });
}

}  // namespace pullback::python
