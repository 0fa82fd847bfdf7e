#include <algorithm>
#include <bit>
#include <utility>

#include <pullback/engine/backend/backend.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/support/memory_limit.h>
#include <pullback/engine/support/names.h>
#include <pullback/envs/batch/batch.h>
#include <pullback/envs/support/addresses.h>
#include <pullback/envs/support/tasks.h>

namespace pullback {
namespace {

constexpr int64_t kMostEnvironments = 1 << 20;

/// A checkpoint holds an `Rng` as its key and its count of draws.
using Stream = std::array<int64_t, 2>;

Tensor pack(std::string_view bytes) {
  std::vector<int64_t> words((bytes.size() + 7) / 8);
  bytes.copy(reinterpret_cast<char*>(words.data()), bytes.size());
  return tensor(words);
}

template <class T>
std::vector<T> field(const Tensors& saved, const char* name, const Shape& shape) {
  const Tensor& value = saved[name];
  if (value.dtype() != dtype_of<T> || value.shape() != shape)
    fail("the environments' ", name, " must be ", dtype_of<T>, shape, ", not ", describe(value));
  return value.to_vector<T>();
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

bool is_same_start(const BatchState& a, const BatchState& b) {
  const auto is_same = [](const Episode& x, const Episode& y) {
    return x.length + y.length == 0 && std::bit_cast<Stream>(x.rng) == std::bit_cast<Stream>(y.rng);
  };
  return a.finished.count + b.finished.count == 0 && a.observations == b.observations &&
         std::ranges::equal(a.episodes, b.episodes, is_same);
}

/// Roughly the most memory that so many will take.
double bytes_for_envs(const Spec& spec, int64_t count) {
  // A step holds a few copies of each observation, and a save a few of each state.
  constexpr double kCopies = 4, kUsualBytes = 128;
  const double recorded = spec.resume == Resume::replay ? static_cast<double>(spec.max_steps) : 0;
  const double floats =
      static_cast<double>(spec.observation.size()) + recorded * static_cast<double>(spec.action.size() + 1);
  return static_cast<double>(count) *
         (static_cast<double>(spec.heap_bytes) + kCopies * (kUsualBytes + sizeof(float) * floats));
}

}  // namespace

std::vector<EnvironmentType> EnvironmentType::lanes(int64_t most, int64_t count) const {
  if (divide) return divide(most, count);
  return std::vector(most > 1 && spec().thread_safe ? most : 1, *this);
}

Envs::Envs(const MakeEnvironment& make, int64_t count, const EnvsOptions& options)
    : device_(options.device), seed_(options.seed) {
  const auto& [seed, device, ranks] = options;
  if (count < 1 || count > kMostEnvironments) {
    fail<InputError>("there must be from 1 to ", kMostEnvironments, " environments, not ", count);
  }
  // The first serves as an example, even on a rank that has no share.
  std::unique_ptr<AnyEnvironment> first = make();
  const AnyEnvironment& example = *first;
  spec_ = {example.spec(), count, ranks};
  if (spec_.observation.size() == 0 || spec_.action.size() == 0 || spec_.max_steps < 0) {
    fail<InputError>(
        "an environment's spec() needs an observation space, an action space and max_steps of at least 0");
  }
  if (spec_.observation.mask_size() > 0 && !spec_.observation.parts[1].has_layout_of(spec_.action))
    fail<InputError>("an environment's mask must be of its own actions");
  can_draw_ = example.can_draw();
  action_shape_ = {count, spec_.action.size()};
  const bool is_plain = !example.members().empty();
  if (spec_.resume == Resume::bytes && !is_plain)
    fail<InputError>("Resume::bytes needs a type that is trivially copyable, and has no save and load");
  if (spec_.resume == Resume::bytes && holds_address(example.members())) {
    fail<InputError>(
        "this environment holds a pointer or a reference, which Resume::bytes would overwrite with "
        "another process's; use Resume::replay, or give it save and load");
  }
  if (ranks.size() > 1) {
    require_same(
        ranks, "their environments",
        text(count, " of them\nthe seed ", seed, '\n', spec_.observation.size(), " observed values\n",
             spec_.action.size(), " action values\na limit of ", spec_.max_steps, " steps"));
  }
  batch_ = example.whole_batch(count, seed, device);
  const std::shared_ptr<kernels::External> kernel = example.kernel(device);
  is_resident_ = batch_ != nullptr || kernel != nullptr;
  if (batch_ != nullptr) return;

  const Ranks steppers = is_resident_ ? Ranks() : ranks;
  const Share share = own_share(steppers, count);
  require_memory(bytes_for_envs(spec_, share.size()));
  std::vector<std::unique_ptr<AnyEnvironment>> environments(count);
  const auto own = std::span(environments).subspan(share.first, share.size());
  for (auto& environment : own) environment = first ? std::exchange(first, nullptr) : make();
  if (spec_.resume == Resume::replay || (spec_.resume == Resume::restore && is_plain)) {
    for (auto& environment : own) environment = replayed(std::move(environment));
  }
  batch_ = host_batch(std::move(environments), {spec_, count, steppers}, seed, device);
  if (kernel != nullptr) batch_ = resident_batch(batch_, spec_, device, kernel);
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

void Envs::start_tasks(std::span<const TaskAssignment> assignments, std::optional<uint64_t> seed) {
  for (const auto& [environment, task] : assignments) {
    if (environment < 0 || environment >= spec_.count)
      fail("Envs::start_tasks: there are ", spec_.count, " environments, so none has the number ",
           environment);
    if (spec_.task.size() == 0) fail<InputError>("Envs::start_tasks: these environments have no task space");
    require_task(spec_.task, task);
  }
  batch_->start_tasks(assignments, seed);
}

void Envs::restart_for_scoring(uint64_t seed) {
  std::vector<TaskAssignment> all;
  for (int64_t index = 0; index < spec_.count; ++index) all.push_back({index, {}});
  batch_->start_tasks(all, seed);
}

void Envs::use_threads(ThreadPool* pool) { batch_->use_threads(pool); }

bool Envs::has_lost_state() const { return batch_->has_lost_state(); }

std::shared_ptr<AnyEnvironment> Envs::lend_one_to_draw() { return batch_->lend_one_to_draw(); }

Envs Envs::lend(int64_t most) {
  const auto lent = batch_->lend(most);
  return {stand_ins(lent), std::ssize(*lent), {}};
}

bool Envs::is_fresh() const { return batch_->is_fresh(); }

Episodes Envs::take_episodes() { return batch_->take_episodes(); }

Tensors Envs::save() const {
  const BatchState state = batch_->save();
  std::vector<int64_t> sizes(state.states.size()), streams, lengths;
  std::vector<double> returns;
  std::ranges::transform(state.states, sizes.begin(), std::ranges::ssize);
  for (const Episode& episode : state.episodes) {
    std::ranges::copy(std::bit_cast<Stream>(episode.rng), std::back_inserter(streams));
    lengths.push_back(episode.length);
    returns.push_back(episode.episode_return);
  }
  return {{"observations", tensor(state.observations, {spec_.count, spec_.observation.size()})},
          {"states", pack(join(state.states, ""))},
          {"state_sizes", tensor(sizes)},
          {"streams", tensor(streams, {spec_.count, 2})},
          {"lengths", tensor(lengths)},
          {"returns", tensor(returns)},
          {"finished.count", tensor(state.finished.count)},
          {"finished.total_return", tensor(state.finished.total_return)},
          {"finished.total_length", tensor(state.finished.total_length)}};
}

bool Envs::restore(const Tensors& saved) {
  const int64_t count = spec_.count;
  const auto streams = field<int64_t>(saved, "streams", {count, 2}),
             lengths = field<int64_t>(saved, "lengths", {count});
  const auto returns = field<double>(saved, "returns", {count});
  BatchState state{.observations = field<float>(saved, "observations", {count, spec_.observation.size()}),
                   .states = unpack_states(saved["states"], saved["state_sizes"]),
                   .episodes = {},
                   .finished = {field<int64_t>(saved, "finished.count", {})[0],
                                field<double>(saved, "finished.total_return", {})[0],
                                field<double>(saved, "finished.total_length", {})[0]}};
  for (int64_t i = 0; i < count; ++i)
    state.episodes.push_back(
        {std::bit_cast<Rng>(Stream{streams[2 * i], streams[2 * i + 1]}), lengths[i], returns[i]});

  const auto is_count = [](int64_t number) { return number >= 0 && number < INT64_MAX / 2; };
  if (!is_count(state.finished.count) || !std::ranges::all_of(lengths, is_count) ||
      (!state.states.empty() && std::ssize(state.states) != count))
    fail("the environments' counts are damaged");
  // A run that was saved before its first step has nothing to restart.
  if (spec_.resume == Resume::restart && is_same_start(state, batch_->save())) return true;
  return batch_->restore(state);
}

}  // namespace pullback
