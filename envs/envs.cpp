#include <algorithm>

#include <pullback/engine/backend.h>
#include <pullback/envs/batch.h>

namespace pullback {
namespace {

constexpr int64_t kMostEnvironments = 1 << 20;

void require_task(const Space& space, const std::vector<float>& task) {
  if (std::ssize(task) != space.size())
    fail<InputError>("a task of this environment has ", space.size(), " elements, but got ", task.size());
  for (int64_t i = 0; i < space.size(); ++i) {
    if (!std::isfinite(task[i])) fail<InputError>("element ", i, " of a task is ", task[i]);
  }
  // A task may lie outside a box, to see how far an agent can go beyond what it trained on.
  if (space.is_discrete() && !space.has_choice(task[0]))
    fail<InputError>("this environment has tasks 0 to ", space.choices - 1, ", but got ", task[0]);
}

template <class T>
Tensor pack(std::span<T> items) {
  std::vector<int64_t> words((items.size_bytes() + 7) / 8);
  std::ranges::copy(std::as_bytes(items), std::as_writable_bytes(std::span(words)).begin());
  return tensor(words);
}

template <class T>
void unpack(const Tensor& words, std::span<T> items) {
  std::ranges::copy(std::as_bytes(words.data<int64_t>()).first(items.size_bytes()),
                    std::as_writable_bytes(items).begin());
}

}  // namespace

Envs::Envs(const std::function<std::unique_ptr<AnyEnvironment>()>& make, int64_t count, uint64_t seed,
           Device device, std::string_view kernel)
    : device_(device), is_resident_(device.backend().find_external(kernel) != nullptr) {
  if (count < 1 || count > kMostEnvironments) {
    fail<InputError>("there must be from 1 to ", kMostEnvironments, " environments, not ", count);
  }
  std::vector<std::unique_ptr<AnyEnvironment>> environments(count);
  std::ranges::generate(environments, make);
  spec_ = {environments[0]->spec(), count};
  if (spec_.observation.size() == 0 || spec_.action.size() == 0 || spec_.max_steps < 0) {
    fail<InputError>(
        "an environment's spec() needs an observation space, an action space and max_steps of at least 0");
  }
  if (spec_.observation.is_discrete()) {
    fail<InputError>("a network would read a Discrete observation as a quantity; write it one-hot in a Box");
  }
  action_shape_ = {count, spec_.action.size()};
  batch_ = host_batch(std::move(environments), spec_, seed, device);
  if (is_resident_) batch_ = resident_batch(std::move(batch_), spec_, device, kernel);
}

Envs::Envs(Envs&&) noexcept = default;
Envs& Envs::operator=(Envs&&) noexcept = default;
Envs::~Envs() = default;

const Tensor& Envs::observations() const { return batch_->observations(); }

const Outcome& Envs::step(const Tensor& actions) {
  if (actions.dtype() != DType::float32 || actions.shape() != action_shape_) {
    fail("Envs::step: the actions must be float32", action_shape_, ", but are ", describe(actions));
  }
  if (actions.device() != device_)
    fail("Envs::step: the environments are on ", device_, ", but the actions are on ", actions.device());
  return batch_->step(actions);
}

void Envs::start_tasks(std::span<const Assignment> assignments, std::optional<uint64_t> seed) {
  for (const auto& [environment, task] : assignments) {
    if (environment < 0 || environment >= spec_.count)
      fail("Envs::start_tasks: there are ", spec_.count, " environments, so none has the number ",
           environment);
    require_task(spec_.task, task);
  }
  batch_->start_tasks(assignments, seed);
}

void Envs::use_threads(ThreadPool* pool) { batch_->use_threads(pool); }

bool Envs::is_fresh() const {
  return std::ranges::all_of(batch_->save().lanes, [](const Lane& lane) { return lane.length == 0; });
}

Episodes Envs::take_episodes() { return batch_->take_episodes(); }

Tensors Envs::save() const {
  const BatchState state = batch_->save();
  return {{"observations", tensor(state.observations, {spec_.count, spec_.observation.size()})},
          {"states", pack(std::span(state.states))},
          {"lanes", pack(std::span(state.lanes))},
          {"finished", pack(std::span(&state.finished, 1))}};
}

bool Envs::restore(const Tensors& saved) {
  assign(variables(save()), saved);  // Checks every name, type and shape.
  BatchState state = batch_->save();
  state.observations = saved["observations"].to_vector<float>();
  unpack(saved["states"], std::span(state.states));
  unpack(saved["lanes"], std::span(state.lanes));
  unpack(saved["finished"], std::span(&state.finished, 1));
  batch_->restore(state);
  return !state.states.empty();
}

}  // namespace pullback
