#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>

#include <pullback/bindings/python/binding/environments.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/support/spaces_json.h>
#include <pullback/walker/walker.h>

namespace pullback::python {
namespace {

using Floats = std::vector<float>;

Floats copied(In row) { return {row.begin(), row.end()}; }

/// Passes each call on to a `Player` of pullback/_players.py, and holds the GIL only for that.
class PythonEnvironment final : public detail::AnyEnvironment {
 public:
  PythonEnvironment(std::shared_ptr<const Spec> spec, nb::object player, bool is_remote)
      : spec_(std::move(spec)), player_(std::move(player)), is_remote_(is_remote) {}
  ~PythonEnvironment() override {
    const nb::gil_scoped_acquire locked;
    const nb::object player = std::move(player_);
    if (!nb::steal(PyObject_CallMethod(player.ptr(), "close", nullptr)).is_valid())
      PyErr_WriteUnraisable(player.ptr());
  }

  Spec spec() const override { return *spec_; }

  void reset(Rng& rng, Out observation) override {
    const int64_t seed = draw_seed(rng);
    Rng ahead = rng;
    next_seed_ = draw_seed(ahead);
    const nb::gil_scoped_acquire locked;
    copy(player_.attr("reset")(seed), observation);
  }

  Step step(In action, Rng&, Out observation) override {
    const nb::gil_scoped_acquire locked;
    const auto [seen, reward, terminated, truncated] =
        nb::cast<std::tuple<nb::object, double, bool, bool>>(player_.attr("step")(copied(action)));
    copy(seen, observation);
    return {reward, terminated, truncated};
  }

  void set_task(In task) override {
    const nb::gil_scoped_acquire locked;
    player_.attr("set_task")(copied(task));
  }

  void expect_step(In action) override {
    if (!is_remote_) return;
    const nb::gil_scoped_acquire locked;
    player_.attr("expect_step")(copied(action), next_seed_);
  }

  void expect_reset(Rng rng) override {
    if (!is_remote_) return;
    const nb::gil_scoped_acquire locked;
    player_.attr("expect_reset")(draw_seed(rng));
  }

 private:
  /// Every episode has a seed of its own, so that a resumed run can play it again. Some simulators take an
  /// int.
  static int64_t draw_seed(Rng& rng) { return rng.integer(std::numeric_limits<int32_t>::max()); }

  static void copy(const nb::object& source, Out observation) {
    const auto array = nb::cast<nb::ndarray<const float, nb::c_contig, nb::device::cpu>>(source);
    if (static_cast<int64_t>(array.size()) != observation.size())
      fail("a player's observation does not fit its spec");
    std::copy_n(array.data(), observation.size(), observation.begin());
  }

  std::shared_ptr<const Spec> spec_;
  nb::object player_;
  bool is_remote_;
  int64_t next_seed_ = 0;
};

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

detail::MakeEnvironment from_players(Spec spec, std::function<nb::object()> make_player, bool is_remote) {
  spec.resume = Resume::replay;
  spec.thread_safe = false;
  return [spec = std::make_shared<const Spec>(std::move(spec)), make = std::move(make_player), is_remote] {
    const nb::gil_scoped_acquire locked;
    return std::make_unique<PythonEnvironment>(spec, make(), is_remote);
  };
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
             new (self) Spec{.observation = observation, .action = action, .origin = origin};
           })
      .def_ro("observation", &Spec::observation)
      .def_ro("action", &Spec::action)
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
