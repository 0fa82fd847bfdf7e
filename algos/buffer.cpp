#include <algorithm>

#include <pullback/algos/buffer.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/memory_limit.h>

namespace pullback {

namespace {

constexpr const char *kObservations = "observations", *kNext = "next_observations";
// Where rows share, those that do not have their next observations packed together. "shared" counts the rows
// that have shared so far, and a row's "lag" is how far its own lies before it, or -1 if it has none.
constexpr const char *kShared = "shared", *kLags = "lags";
// Below this, sharing would cost more time than the memory is worth.
constexpr int64_t kNarrowestShared = 16;

}  // namespace

ExperienceBuffer::ExperienceBuffer(int64_t capacity, WhenFull when_full, const BatchSpec& spec,
                                   const Tensors& fields, Device device)
    : capacity_(capacity),
      environments_(spec.count),
      wraps_(when_full == WhenFull::overwrites),
      shares_(wraps_ && spec.observation.size() >= kNarrowestShared && capacity >= 2 * spec.count),
      position_(zeros({}, DType::int64, device), wraps_ ? "recorded" : "cursor"),
      state_{{position_.name(), position_}} {
  if (capacity < spec.count)
    fail<InputError>("a buffer of ", capacity, " transitions cannot hold one step of ", spec.count,
                     " environments");
  const double floats = 2 * static_cast<double>(capacity) * static_cast<double>(spec.observation.size());
  if (device.is_host()) require_memory(floats * sizeof(float), "a smaller replay or rollout");
  const auto add = [&](const std::string& name, const Shape& shape, DType dtype) {
    state_.add(name, Variable::zeros(shape, dtype, device, name));
  };
  const auto add_field = [&](const std::string& name, const Shape& shape, DType dtype) {
    add(fields_.emplace_back(name), shape.with(0, capacity), dtype);
  };
  for (const char* name : {kObservations, kNext})
    add_field(name, {1, spec.observation.size()}, DType::float32);
  for (const char* name : {"terminated", "truncated"}) add_field(name, {1}, DType::boolean);
  add_field("rewards", {1}, DType::float32);
  for (const auto& [name, example] : fields) add_field(name, example.shape(), example.dtype());
  if (!shares_) return;
  add(kShared, {}, DType::int64);
  add(kLags, {capacity}, DType::int64);
}

Tensor ExperienceBuffer::next_rows() const {
  const Tensor first = wraps_ ? position_.read() : position_ * environments_;
  return (first + arange(environments_, DType::int64, position_.device())) % capacity_;
}

void ExperienceBuffer::put(std::string_view field, const Tensor& values) {
  if (values.rank() == 0 || values.shape()[0] != environments_)
    fail("a step's ", field, " must have a row for each of ", environments_, " environments, but are ",
         describe(values));
  wraps_ ? state_[field].write_rows(next_rows(), values) : state_[field].write_block(position_, values);
}

void ExperienceBuffer::write(const Tensor& observations, const Tensors& fields) {
  put(kObservations, observations);
  for (const auto& [name, values] : fields) put(name, values);
}

void ExperienceBuffer::write(const Outcome& outcome) {
  put("rewards", outcome.rewards);
  put("terminated", outcome.terminated);
  put("truncated", outcome.truncated);
  shares_ ? put_shared(outcome.next_observations) : put(kNext, outcome.next_observations);
  position_.assign(position_ + (wraps_ ? environments_ : 1));
}

// It goes by the observations themselves, because a host may reset an environment without flagging the step
// before.
void ExperienceBuffer::put_shared(const Tensor& next_observations) {
  const Variable &shared = state_[kShared], &lags = state_[kLags];
  const Tensor rows = next_rows(), before = (rows - environments_) % capacity_,
               places = (before - shared) % capacity_;
  const Tensor led_to = state_[kNext].read_rows(places);
  const Tensor is_same = min(led_to == state_[kObservations].read_rows(rows), -1) & (position_ > 0);

  const Tensor kept = cast(!is_same, DType::float64),
               order = arange(environments_, DType::int64, rows.device());
  const Tensor packed = cast(scan(kept, 1, Direction::forward) - kept, DType::int64);
  const Tensor sources = scatter_add(kept * cast(order, DType::float64), packed, 0, environments_);
  state_[kNext].write_rows(places, take(led_to, cast(sources, DType::int64), 0));
  lags.write_rows(before, where(is_same, -1, shared + order - packed));
  shared.assign(shared + sum(is_same));
  lags.write_rows(rows, broadcast_to(shared, rows.shape()));
  state_[kNext].write_rows((rows - shared) % capacity_, next_observations);
}

void ExperienceBuffer::clear() {
  position_.assign(zeros_like(position_));
  if (shares_) state_[kShared].assign(zeros_like(position_));
}

Tensor ExperienceBuffer::all(std::string_view field) const {
  return shares_ && field == kNext ? at(field, arange(capacity_, DType::int64, position_.device()))
                                   : state_[field].read();
}

Tensor ExperienceBuffer::at(std::string_view field, const Tensor& rows) const {
  if (!shares_ || field != kNext) return state_[field].read_rows(rows);
  const Tensor lags = state_[kLags].read_rows(rows);
  return where(expand_dims(lags < 0, -1), state_[kObservations].read_rows((rows + environments_) % capacity_),
               state_[kNext].read_rows((rows - lags) % capacity_));
}

Tensors ExperienceBuffer::windows(const Tensor& rows, int64_t length) const {
  const Tensor later = environments_ * expand_dims(arange(length, DType::int64, rows.device()), 1);
  const Tensor all_rows = (later + expand_dims(rows, 0)) % capacity_;
  Tensors fields;
  for (const std::string& name : fields_) fields.add(name, at(name, all_rows));
  return fields;
}

std::vector<int64_t> ExperienceBuffer::rows_cut_short() const {
  const auto live = [&](const char* name) -> const Tensor& { return detail::live(state_[name]); };
  const std::span<const float> seen = live(kObservations).data<float>(), next = live(kNext).data<float>();
  const std::span<const bool> terminated = live("terminated").data<bool>();
  const int64_t width = std::ssize(seen) / capacity_;
  std::vector<int64_t> rows;
  rows.reserve(capacity_);
  for (int64_t row = 0, following = environments_; row < capacity_; ++row, ++following) {
    const bool is_continued =
        following < capacity_ &&
        std::ranges::equal(next.subspan(row * width, width), seen.subspan(following * width, width));
    if (!is_continued && !terminated[row]) rows.push_back(row);
  }
  return rows;
}

}  // namespace pullback
