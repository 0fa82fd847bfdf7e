#include <algorithm>
#include <bit>
#include <cstring>

#include <pullback/envs/tensor/tensor_batch.h>

namespace pullback {
namespace {

constexpr const char* kTotals[] = {"finished.count", "finished.return", "finished.length"};

Tensors by_name(const Simulation& now) {
  return {{"states", now.states},
          {"observations", now.observations},
          {"lengths", now.lengths},
          {"tasks", now.tasks},
          {"has_task", now.has_task}};
}

Variables blank_variables(const Simulation& blank) {
  Tensors all = by_name(blank);
  for (const char* name : {"returns", kTotals[0], kTotals[1], kTotals[2]})
    all.add(name, cast(blank.lengths, DType::float64));
  return variables(all);
}

Tensor totals_in(const Variables& variables) {
  std::vector<Tensor> sums;
  for (const char* name : kTotals) sums.push_back(sum(variables[name]));
  return stack(sums, 0);
}

std::string bytes_in(const std::vector<Variable>& variables) {
  std::string bytes;
  for (const Variable& variable : variables) {
    const std::vector<double> values = cast(variable.read(), DType::float64).to_vector<double>();
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  }
  return bytes;
}

void load_bytes(const char* bytes, const std::vector<Variable>& variables) {
  for (const Variable& variable : variables) {
    std::vector<double> values(variable.shape().count());
    std::copy_n(bytes, values.size() * sizeof(double), reinterpret_cast<char*>(values.data()));
    bytes += values.size() * sizeof(double);
    variable.assign(cast(tensor(values, variable.shape()), variable.dtype()));
  }
}

Episodes as_episodes(const Tensor& totals) {
  const std::vector<double> sums = totals.to_vector<double>();
  return {static_cast<int64_t>(sums[0]), sums[1], sums[2]};
}

}  // namespace

TensorBatch::TensorBatch(detail::TensorRow example, int64_t count, uint64_t seed, Device device)
    : example_(std::move(example)),
      count_(count),
      simulator_(environment(), count, device),
      generator_(seed, "environments", device),
      variables_(blank_variables(simulator_.blank())) {
  const Simulation blank = simulator_.blank();
  restart_(!blank.has_task, blank.has_task, blank.tasks);
}

Simulation TensorBatch::simulation() const {
  return {variables_["states"], variables_["observations"], variables_["lengths"], variables_["tasks"],
          variables_["has_task"]};
}

void TensorBatch::move_to(const Simulation& now) {
  for (const auto& [name, value] : by_name(now)) variables_[name].assign(value);
}

void TensorBatch::count(const Outcome& outcome, const Tensor& lengths) {
  const NoGrad constants;
  const Variable& returns = variables_["returns"];
  const Tensor has_ended = outcome.terminated | outcome.truncated;
  returns.assign(where(lengths == 0, 0, returns) + cast(outcome.rewards, DType::float64));
  const Tensor added[] = {full_like(returns, 1), returns, cast(lengths + 1, DType::float64)};
  for (size_t i = 0; i < std::size(kTotals); ++i)
    variables_[kTotals[i]].assign(variables_[kTotals[i]] + where(has_ended, added[i], 0));
}

Outcome TensorBatch::advance(const Tensor& actions) {
  const NoGrad constants;
  const Simulation before = simulation();
  const auto [after, outcome] = simulator_.advance(before, stop_gradient(actions), generator_);
  count(outcome, before.lengths);
  move_to(after);
  return outcome;
}

void TensorBatch::restart(const Tensor& chosen, const Tensor& is_assigned, const Tensor& tasks) {
  const NoGrad constants;
  Simulation now = simulation();
  now.tasks = where(expand_dims(is_assigned, 1), tasks, now.tasks);
  now.has_task = now.has_task | is_assigned;
  move_to(simulator_.restart(now, chosen, generator_));
}

void TensorBatch::start_tasks(std::span<const TaskAssignment> assignments, std::optional<uint64_t> seed) {
  const Variable& held = variables_["tasks"];
  const auto flags = std::make_unique<bool[]>(2 * count_);
  const std::span<bool> chosen(flags.get(), count_), is_assigned(flags.get() + count_, count_);
  std::vector<float> tasks(held.shape().count());
  for (const auto& [row, task] : assignments) {
    chosen[row] = true;
    is_assigned[row] = !task.empty();
    std::ranges::copy(task, tasks.begin() + row * held.shape()[1]);
  }
  if (seed) generator_.reseed(*seed);
  const auto sent = [&](std::span<bool> some) {
    return Tensor(some.data(), {count_}, DType::boolean, held.device());
  };
  restart_(sent(chosen), sent(is_assigned), tensor(tasks, held.shape(), held.device()));
}

Tensor TensorBatch::take_totals() {
  Tensor totals = totals_in(variables_);
  for (const char* name : kTotals) variables_[name].assign(zeros_like(variables_[name]));
  return totals;
}

Episodes TensorBatch::take_episodes() { return as_episodes(take_totals_()); }

Tensor TensorBatch::packed_rows() const {
  const Simulation now = simulation();
  return concatenate({now.states, now.tasks, expand_dims(cast(now.has_task, DType::float32), 1)}, 1);
}

// Each environment's bytes are its packed row and its totals, since another order of adding those would round
// differently. The first's end with the variables that the members read.
BatchState TensorBatch::save() const {
  const std::vector<float> rows = packed_rows().to_vector<float>();
  const std::vector<double> totals =
      stack({variables_[kTotals[0]], variables_[kTotals[1]], variables_[kTotals[2]]}, 1).to_vector<double>();
  const std::vector<int32_t> lengths = variables_["lengths"].read().to_vector<int32_t>();
  const std::vector<double> returns = variables_["returns"].read().to_vector<double>();
  const std::vector<int64_t> stream = generator_.state().read().to_vector<int64_t>();
  const auto bytes_of = [&]<class T>(const std::vector<T>& all, int64_t row) {
    const size_t width = all.size() / count_;
    return std::string(reinterpret_cast<const char*>(&all[row * width]), width * sizeof(T));
  };
  BatchState state{
      variables_["observations"].read().to_vector<float>(), {}, {}, as_episodes(totals_in(variables_))};
  for (int64_t row = 0; row < count_; ++row) {
    state.states.push_back(bytes_of(rows, row) + bytes_of(totals, row));
    state.episodes.push_back(
        {std::bit_cast<Rng>(std::array{stream[0], stream[1]}), lengths[row], returns[row]});
  }
  state.states[0] += bytes_in(simulator_.variables());
  return state;
}

bool TensorBatch::restore(const BatchState& state) {
  const Simulation blank = simulator_.blank();
  const Device device = blank.states.device();
  const auto stream = std::bit_cast<std::array<int64_t, 2>>(state.episodes[0].rng);
  generator_.state().assign(tensor(std::span<const int64_t>(stream), {2}, device));
  const int64_t size = blank.states.shape()[1], width = size + blank.tasks.shape()[1] + 1;
  constexpr size_t kBytesOfTotals = std::size(kTotals) * sizeof(double);
  const size_t row_bytes = width * sizeof(float) + kBytesOfTotals;
  const std::vector<Variable> read = simulator_.variables();
  const auto fits = [&](const std::string& saved) {
    return saved.size() == row_bytes + (&saved == state.states.data() ? bytes_in(read).size() : 0);
  };
  if (state.states.empty() || !std::ranges::all_of(state.states, fits)) {
    restart_(!blank.has_task, blank.has_task, blank.tasks);
    return false;
  }
  load_bytes(state.states[0].data() + row_bytes, read);
  std::vector<float> rows(count_ * width);
  std::vector<double> totals(count_ * std::size(kTotals)), returns;
  std::vector<int64_t> lengths;
  for (int64_t row = 0; row < count_; ++row) {
    const char* const saved = state.states[row].data();
    std::memcpy(&rows[row * width], saved, width * sizeof(float));
    std::memcpy(&totals[row * std::size(kTotals)], saved + width * sizeof(float), kBytesOfTotals);
    lengths.push_back(std::min<int64_t>(state.episodes[row].length, INT32_MAX - 1));
    returns.push_back(state.episodes[row].episode_return);
  }
  const Tensor packed = tensor(rows, {count_, width}, device);
  move_to({slice(packed, 1, 0, size), tensor(state.observations, blank.observations.shape(), device),
           cast(tensor(lengths, {count_}, device), DType::int32), slice(packed, 1, size, -1),
           transpose(packed)[-1] != 0});
  variables_["returns"].assign(tensor(returns, {count_}, device));
  const Tensor columns = transpose(tensor(totals, {count_, std::ssize(kTotals)}, device));
  for (int64_t i = 0; i < std::ssize(kTotals); ++i) variables_[kTotals[i]].assign(columns[i]);
  return true;
}

std::shared_ptr<AnyEnvironment> TensorBatch::lend_one_to_draw() {
  return example_.can_draw() ? std::make_shared<detail::TensorRow>(example_) : nullptr;
}

std::shared_ptr<std::vector<AnyEnvironment*>> TensorBatch::lend(int64_t most) {
  const auto lent =
      std::make_shared<std::pair<std::vector<detail::TensorRow>, std::vector<AnyEnvironment*>>>();
  lent->first.assign(std::min(most, count_), example_);
  for (AnyEnvironment& row : lent->first) lent->second.push_back(&row);
  return {lent, &lent->second};
}

}  // namespace pullback
