#include <algorithm>

#include <pullback/engine/graph/diagnose.h>
#include <pullback/engine/ops.h>
#include <pullback/envs/tensor/simulator.h>

namespace pullback {
namespace {

using Arguments = const std::vector<Tensor>&;

TracedFunction trace(const char* member, const std::vector<Shape>& arguments, Device device,
                     const TracedFunction::Function& function) {
  try {
    return {function, arguments, device};
  } catch (const Error& error) {
    fail<InputError>("in the environment's ", member, ": ", error.what());
  }
}

Tensor checked(const char* what, const Tensor& x, const Shape& shape, DType dtype = DType::float32) {
  if (!x.defined()) fail(what, " is missing");
  if (x.shape() != shape || x.dtype() != dtype)
    fail(what, " must be ", dtype, shape, ", but ", x.node().name(), " gives ", describe(x));
  return x;
}

TracedFunction trace_reset(const TensorEnv& environment, int64_t count, Device device) {
  return trace("reset", {}, device, [&](Arguments, Generator& generator) {
    const Tensor state = environment.reset(generator, count);
    const int64_t width = state.defined() && state.rank() == 2 ? state.shape()[1] : 1;
    return std::vector{checked("the state", state, {count, std::max<int64_t>(width, 1)})};
  });
}

TracedFunction trace_step(const TensorEnv& environment, const Shape& states, const Shape& actions,
                          Device device) {
  return trace("step", {states, actions}, device, [&](Arguments given, Generator& generator) {
    const Shape rows{states[0]};
    const auto [state, rewards, terminated] = environment.step(given[0], given[1], generator);
    return std::vector{checked("the state", state, states), checked("the reward", rewards, rows),
                       terminated.defined() ? checked("terminated", terminated, rows, DType::boolean)
                                            : zeros(rows, DType::boolean)};
  });
}

/// The point of a space that is nearest to this value in every element, in each row.
Tensor nearest(double value, const Space& space, int64_t count, Device device) {
  std::vector<float> row;
  for (int64_t i = 0; i < space.size(); ++i)
    row.push_back(static_cast<float>(std::clamp(value, space.low[i], space.high[i])));
  return broadcast_to(tensor(row, {space.size()}, device), {count, space.size()});
}

bool are_same(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(values_of(a), values_of(b),
                            [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

/// With the same draws every time.
std::vector<Tensor> probe(const TracedFunction& member, Arguments arguments, Device device) {
  return member(arguments, Generator(0, "checks", device), DType::float32);
}

/// Each row of `a` where its flag is set, and of `b` elsewhere.
Tensor choose(const Tensor& flags, const Tensor& a, const Tensor& b) {
  return where(expand_dims(flags, 1), a, b);
}

}  // namespace

Tensor TensorEnv::set_task(const Tensor& /*state*/, const Tensor& /*tasks*/) const {
  fail("it has a task space, but does not define this member");
}

TensorSimulator::TensorSimulator(const TensorEnv& environment, int64_t count, Device device)
    : TensorSimulator(environment, count, device, Unchecked{}) {
  const NoGrad constants;
  require_same_trace(TensorSimulator(environment, count, device, Unchecked{}));
  if (count > 1) require_separate_rows();
}

TensorSimulator::TensorSimulator(const TensorEnv& environment, int64_t count, Device device, Unchecked)
    : spec_(environment.spec()),
      count_(count),
      device_(device),
      spare_(0, "checks", device),
      reset_(trace_reset(environment, count, device)),
      observe_(trace("observe", {reset_.result_shape(0)}, device,
                     [&](Arguments given, Generator&) {
                       return std::vector{checked("the observation", environment.observe(given[0]),
                                                  {count, spec_.observation.size()})};
                     })),
      step_(trace_step(environment, reset_.result_shape(0), {count, spec_.action.size()}, device)) {
  if (const Shape& states = reset_.result_shape(0); spec_.task.size() > 0) {
    set_task_ =
        trace("set_task", {states, {count, spec_.task.size()}}, device, [&](Arguments given, Generator&) {
          return std::vector{checked("the state", environment.set_task(given[0], given[1]), states)};
        });
  }
}

// A trace freezes whatever it takes from the host, and no run would show it.
void TensorSimulator::require_same_trace(const TensorSimulator& again) const {
  const auto compare = [&](const char* member, const TracedFunction& a, const TracedFunction& b,
                           Arguments arguments) {
    if (std::ranges::equal(probe(a, arguments, device_), probe(b, arguments, device_), are_same)) return;
    fail<InputError>("in the environment's ", member,
                     ": it computes something else each time that it is traced. It must draw only from its "
                     "generator, and read no clock");
  };
  compare("reset", reset_, again.reset_, {});
  const Tensor states = probe(reset_, {}, device_)[0];
  compare("observe", observe_, again.observe_, {states});
  compare("step", step_, again.step_, {states, nearest(1, spec_.action, count_, device_)});
  if (set_task_ && again.set_task_)
    compare("set_task", *set_task_, *again.set_task_, {states, blank().tasks});
}

// A sum that lacks its axis would stretch over all the rows, and nothing else would show it.
void TensorSimulator::require_separate_rows() const {
  constexpr const char* kCause =
      " depends on the other rows. A sum, mean or max may lack its axis, or an index its leading colon";
  const Tensor states = probe(reset_, {}, device_)[0], actions = nearest(0, spec_.action, count_, device_);
  const Tensor is_last = arange(count_, DType::int64, device_) == count_ - 1;
  const Tensor other_actions =
      choose(is_last, actions, nearest(spec_.action.high[0] > 0 ? 1 : -1, spec_.action, count_, device_));
  const Tensor other_states = choose(is_last, states, probe(step_, {states, other_actions}, device_)[0]);
  const auto compare = [&](const char* member, const TracedFunction& function, std::vector<const char*> names,
                           Arguments some, Arguments others) {
    const std::vector<Tensor> first = probe(function, some, device_),
                              second = probe(function, others, device_);
    for (size_t i = 0; i < names.size(); ++i) {
      if (!are_same(first[i][-1], second[i][-1]))
        fail<InputError>("in the environment's ", member, ": one row's ", names[i], kCause);
    }
    // One sample may not show it, as when the least of all the actions is the last.
    if (const Node* node = function.first_to_lose_rows(count_))
      fail<InputError>("in the environment's ", member, ": ", node->name(), " gives ", node->dtype,
                       node->shape, ", so each row", kCause);
  };
  compare("step", step_, {"state", "reward", "termination"}, {states, actions},
          {other_states, other_actions});
  compare("observe", observe_, {"observation"}, {states}, {other_states});
  if (set_task_)
    compare("set_task", *set_task_, {"state"}, {states, blank().tasks}, {other_states, blank().tasks});
}

std::vector<Variable> TensorSimulator::variables() const {
  std::vector<Variable> all = set_task_ ? set_task_->variables() : std::vector<Variable>();
  for (const TracedFunction* member : {&reset_, &observe_, &step_})
    std::ranges::copy(member->variables(), std::back_inserter(all));
  return all;
}

Simulation TensorSimulator::blank() const {
  const auto rows = [&](int64_t width) { return zeros({count_, width}, DType::float32, device_); };
  return {rows(reset_.result_shape(0)[1]), rows(spec_.observation.size()),
          zeros({count_}, DType::int32, device_), nearest(0, spec_.task, count_, device_),
          zeros({count_}, DType::boolean, device_)};
}

Tensor TensorSimulator::observe(const Tensor& states) const {
  Tensor observations = observe_({states}, spare_, states.dtype())[0];
  check_finite(observations, "the observation from the environment's observe");
  return observations;
}

TensorStep TensorSimulator::step(const Tensor& states, const Tensor& actions,
                                 const Generator& generator) const {
  check_finite(actions, "an action given to the environment");
  const std::vector<Tensor> results = step_({states, actions}, generator, states.dtype());
  check_finite(results[0], "the state from the environment's step");
  check_finite(results[1], "the reward from the environment's step");
  return {results[0], results[1], results[2]};
}

Simulation TensorSimulator::restart(Simulation now, const Tensor& chosen, const Generator& generator) const {
  const DType floats = now.states.dtype();
  Tensor fresh = reset_({}, generator, floats)[0];
  if (set_task_) fresh = choose(now.has_task, (*set_task_)({fresh, now.tasks}, generator, floats)[0], fresh);
  check_finite(fresh, text("the state from the environment's reset", set_task_ ? " and set_task" : ""));
  now.states = choose(chosen, fresh, now.states);
  now.observations = observe(now.states);
  now.lengths = where(chosen, 0, now.lengths);
  return now;
}

std::pair<Simulation, Outcome> TensorSimulator::advance(Simulation now, const Tensor& actions,
                                                        const Generator& generator) const {
  const auto [states, rewards, terminated] = step(now.states, actions, generator);
  now.states = states;
  now.lengths = now.lengths + 1;
  const int64_t limit = spec_.max_steps > 0 ? std::min<int64_t>(spec_.max_steps, INT32_MAX) : INT32_MAX;
  const Outcome outcome{rewards, terminated, (now.lengths >= limit) & !terminated, observe(states)};
  return {restart(now, terminated | outcome.truncated, generator), outcome};
}

}  // namespace pullback
