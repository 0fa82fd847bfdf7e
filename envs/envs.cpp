#include <algorithm>

#include <pullback/engine/backend/backend.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/support/names.h>
#include <pullback/envs/batch/batch.h>

namespace pullback {
namespace {

constexpr int64_t kMostEnvironments = 1 << 20;

template <class T>
Tensor pack(std::span<T> items) {
  std::vector<int64_t> words((items.size_bytes() + 7) / 8);
  std::ranges::copy(std::as_bytes(items), std::as_writable_bytes(std::span(words)).begin());
  return tensor(words);
}

template <class T>
void unpack(const Tensor& words, std::span<T> items) {
  if (const auto count = static_cast<int64_t>((items.size_bytes() + 7) / 8);
      words.dtype() != DType::int64 || words.shape() != Shape{count})
    fail("the environments' state must be int64[", count, "], but is ", describe(words));
  std::ranges::copy(std::as_bytes(words.data<int64_t>()).first(items.size_bytes()),
                    std::as_writable_bytes(items).begin());
}

/// Cuts the words into one string for each of `sizes`.
std::vector<std::string> unpack_states(const Tensor& words, const Tensor& sizes) {
  std::span<const std::byte> remaining = std::as_bytes(words.data<int64_t>());
  std::vector<std::string> states;
  for (const int64_t size : sizes.data<int64_t>()) {
    if (size < 0 || size > std::ssize(remaining)) fail("the environments' states end early");
    states.emplace_back(reinterpret_cast<const char*>(remaining.data()), size);
    remaining = remaining.subspan(size);
  }
  return states;
}

}  // namespace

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

Envs::Envs(const std::function<std::unique_ptr<AnyEnvironment>()>& make, int64_t count, uint64_t seed,
           Device device, std::string_view kernel, const Ranks& ranks)
    : device_(device), is_resident_(device.backend().find_external(kernel) != nullptr) {
  if (count < 1 || count > kMostEnvironments) {
    fail<InputError>("there must be from 1 to ", kMostEnvironments, " environments, not ", count);
  }
  std::vector<std::unique_ptr<AnyEnvironment>> environments(count);
  const Ranks steppers = is_resident_ ? Ranks() : ranks;
  const Share share = own_share(steppers, count);
  const auto own = std::span(environments).subspan(share.first, share.size());
  std::ranges::generate(own, make);
  const std::unique_ptr<AnyEnvironment> stand_in = own.empty() ? make() : nullptr;
  const AnyEnvironment& example = own.empty() ? *stand_in : *own[0];
  spec_ = {example.spec(), count, ranks};
  if (spec_.observation.size() == 0 || spec_.action.size() == 0 || spec_.max_steps < 0) {
    fail<InputError>(
        "an environment's spec() needs an observation space, an action space and max_steps of at least 0");
  }
  if (spec_.observation.is_discrete()) {
    fail<InputError>("a network would read a Discrete observation as a quantity; write it one-hot in a Box");
  }
  if (example.can_draw()) spare_ = make();
  action_shape_ = {count, spec_.action.size()};
  if (spec_.replayable) {
    for (auto& environment : own) environment = replayed(std::move(environment));
  }
  if (ranks.size() > 1) {
    require_same(
        ranks, "their environments",
        text(count, " of them\nthe seed ", seed, '\n', spec_.observation.size(), " observed values\n",
             spec_.action.size(), " action values\na limit of ", spec_.max_steps, " steps"));
  }
  batch_ = host_batch(std::move(environments), {spec_, count, steppers}, seed, device);
  if (is_resident_) batch_ = resident_batch(std::move(batch_), spec_, device, kernel);
}

Envs::Envs(Envs&&) noexcept = default;
Envs& Envs::operator=(Envs&&) noexcept = default;
Envs::~Envs() = default;

double Envs::bytes_needed(const Spec& spec, int64_t count) {
  // A step holds a few copies of each observation, and a save a few of each state.
  constexpr double kCopies = 4, kUsualBytes = 128;
  const double recorded = spec.replayable ? static_cast<double>(spec.max_steps) : 0;
  const double floats =
      static_cast<double>(spec.observation.size()) + recorded * static_cast<double>(spec.action.size());
  return static_cast<double>(count) *
         (static_cast<double>(spec.heap_bytes) + kCopies * (kUsualBytes + sizeof(float) * floats));
}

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
  const std::string states = join(state.states, "");
  std::vector<int64_t> sizes(state.states.size());
  std::ranges::transform(state.states, sizes.begin(), std::ranges::ssize);
  return {{"observations", tensor(state.observations, {spec_.count, spec_.observation.size()})},
          {"states", pack(std::span(states))},
          {"state_sizes", tensor(sizes)},
          {"lanes", pack(std::span(state.lanes))},
          {"finished", pack(std::span(&state.finished, 1))}};
}

bool Envs::restore(const Tensors& saved) {
  BatchState state{.observations = std::vector<float>(spec_.count * spec_.observation.size()),
                   .states = unpack_states(saved["states"], saved["state_sizes"]),
                   .lanes = std::vector<Lane>(spec_.count),
                   .finished = {}};
  unpack(saved["lanes"], std::span(state.lanes));
  unpack(saved["finished"], std::span(&state.finished, 1));
  const Tensor& observations = saved["observations"];
  if (const Shape shape{spec_.count, spec_.observation.size()}; observations.shape() != shape)
    fail("the environments' observations must be ", shape, ", but are ", describe(observations));
  std::ranges::copy(observations.data<float>(), state.observations.begin());

  const auto is_count = [](int64_t count) { return count >= 0 && count < INT64_MAX / 2; };
  if (!is_count(state.finished.count) || !std::ranges::all_of(state.lanes, is_count, &Lane::length) ||
      (!state.states.empty() && std::ssize(state.states) != spec_.count))
    fail("the environments' counts are damaged");
  return batch_->restore(state);
}

}  // namespace pullback
