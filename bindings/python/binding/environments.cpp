#include <nanobind/stl/tuple.h>

#include <pullback/bindings/python/binding/environments.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/support/spaces_json.h>
#include <pullback/envs/tensor_env.h>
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

  const TensorEnv* in_tensors() const {
    const auto* row = dynamic_cast<const detail::TensorRow*>(environment_.get());
    return row != nullptr ? &row->environment() : nullptr;
  }

 private:
  std::unique_ptr<detail::AnyEnvironment> environment_;
  Spec spec_;
  Floats seen_;
  Rng rng_;
};

using Stepped = std::tuple<Tensor, Tensor, Tensor>;

/// These functions take the GIL themselves, wherever they are called, copied or dropped.
class PythonTensorEnv final : public TensorEnv {
 public:
  PythonTensorEnv(Spec spec, nb::handle members)
      : spec_(std::move(spec)),
        reset_(nb::cast<decltype(reset_)>(members.attr("reset"))),
        observe_(nb::cast<decltype(observe_)>(members.attr("observe"))),
        step_(nb::cast<decltype(step_)>(members.attr("step"))),
        set_task_(nb::cast<decltype(set_task_)>(members.attr("set_task"))) {}

  Spec spec() const override { return spec_; }
  Tensor reset(Generator& generator, int64_t count) const override { return reset_(generator, count); }
  Tensor observe(const Tensor& state) const override { return observe_(state); }
  TensorStep step(const Tensor& state, const Tensor& actions, Generator& generator) const override {
    const auto [next, rewards, terminated] = step_(state, actions, generator);
    return {next, rewards, terminated};
  }
  Tensor set_task(const Tensor& state, const Tensor& tasks) const override { return set_task_(state, tasks); }

 private:
  Spec spec_;
  std::function<Tensor(Generator, int64_t)> reset_;
  std::function<Tensor(Tensor)> observe_;
  std::function<Stepped(Tensor, Tensor, Generator)> step_;
  std::function<Tensor(Tensor, Tensor)> set_task_;
};

}  // namespace

EnvironmentType from_tensors(const Spec& spec, nb::handle members) {
  return environment([traced = PythonTensorEnv(spec, members)] { return traced; });
}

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
  nb::class_<TensorEnv>(module, "TensorEnv")
      .def("reset", &TensorEnv::reset)
      .def("observe", &TensorEnv::observe)
      .def(
          "step",
          [](const TensorEnv& environment, const Tensor& state, const Tensor& actions, Generator& generator) {
            const auto [next, rewards, terminated] = environment.step(state, actions, generator);
            return Stepped(next, rewards,
                           terminated.defined() ? terminated : cast(zeros_like(rewards), DType::boolean));
          })
      .def("set_task", &TensorEnv::set_task);
  nb::class_<Simulator>(module, "Simulator")
      .def(nb::init<const std::string&>())
      .def_prop_ro("spec", &Simulator::spec)
      .def_prop_ro("in_tensors", &Simulator::in_tensors)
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
