#include <algorithm>
#include <cmath>
#include <cstring>

#include <pullback/algos/buffer.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/memory_limit.h>

namespace pullback {

namespace {

constexpr const char *kObservations = "observations", *kPixels = "pixels", *kNext = "next_observations";
// Where rows share, those that do not have their next observations packed together. "shared" counts the rows
// that have shared so far, and a row's "lag" is how far its own lies before it, or -1 if it has none.
constexpr const char *kShared = "shared", *kLags = "lags";
// Below this, sharing would cost more time than the memory is worth.
constexpr int64_t kNarrowestShared = 16;

std::string next(const std::string& store) { return "next_" + store; }

}  // namespace

ExperienceBuffer::ExperienceBuffer(int64_t capacity, WhenFull when_full, const BatchSpec& spec,
                                   const Tensors& fields, Device device)
    : capacity_(capacity),
      environments_(spec.count),
      wraps_(when_full == WhenFull::overwrites),
      position_(zeros({}, DType::int64, device), wraps_ ? "recorded" : "cursor"),
      state_{{position_.name(), position_}} {
  if (capacity < spec.count)
    fail<InputError>("a buffer of ", capacity, " transitions cannot hold one step of ", spec.count,
                     " environments");
  int64_t floats = 0, pixels = 0;
  const auto extend = [&](bool is_image, int64_t size) {
    if (size == 0) return;
    if (stretches_.empty() || is_image || stretches_.back().is_image)
      stretches_.push_back({is_image, floats + pixels, 0, is_image ? pixels : floats});
    stretches_.back().size += size;
    (is_image ? pixels : floats) += size;
  };
  spec.observation.for_each_leaf([&](const Space& leaf, int64_t) { extend(leaf.is_image(), leaf.size()); });
  extend(false, spec.observation.mask_size());
  shares_ = (wraps_ || pixels > 0) && floats + pixels >= kNarrowestShared && capacity >= 2 * spec.count;
  if (device.is_host())
    require_memory(static_cast<double>(capacity) * static_cast<double>(8 * floats + pixels),
                   "a smaller replay or rollout");

  const auto add = [&](const std::string& name, const Shape& shape, DType dtype) {
    state_.add(name, Variable::zeros(shape, dtype, device, name));
  };
  const auto add_field = [&](const std::string& name, const Shape& shape, DType dtype) {
    add(name, shape.with(0, capacity), dtype);
  };
  const auto add_store = [&](const char* store, int64_t width, DType dtype) {
    if (width == 0) return;
    for (const std::string& name : {stores_.emplace_back(store), next(store)})
      add(name, {capacity, width}, dtype);
  };
  add_store(kObservations, floats, DType::float32);
  add_store(kPixels, pixels, DType::uint8);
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

Tensors ExperienceBuffer::split(const Tensor& observations) const {
  if (stores_.back() == kObservations) return {{kObservations, observations}};
  std::map<std::string, std::vector<Tensor>> pieces;
  for (const Stretch& stretch : stretches_) {
    const Tensor x = slice(observations, -1, stretch.first, stretch.first + stretch.size);
    pieces[stretch.is_image ? kPixels : kObservations].push_back(stretch.is_image ? cast(x, DType::uint8)
                                                                                  : x);
    if (!stretch.is_image) continue;
    check_finite(where(x == cast(pieces[kPixels].back(), x.dtype()), x, NAN),
                 "a pixel must be a whole number from 0 to 255, as its space says. Stored as a byte, one");
  }
  Tensors stores;
  for (const auto& [store, all] : pieces) stores.add(store, concatenate(all, -1));
  return stores;
}

Tensor ExperienceBuffer::join(const std::function<Tensor(const std::string&)>& read) const {
  Tensors stores;
  for (const std::string& store : stores_) stores.add(store, read(store));
  std::vector<Tensor> pieces;
  for (const auto& [is_image, first, size, stored] : stretches_)
    pieces.push_back(
        cast(slice(stores[is_image ? kPixels : kObservations], -1, stored, stored + size), DType::float32));
  return concatenate(pieces, -1);
}

void ExperienceBuffer::put(std::string_view field, const Tensor& values) {
  if (values.rank() == 0 || values.shape()[0] != environments_)
    fail("a step's ", field, " must have a row for each of ", environments_, " environments, but are ",
         describe(values));
  wraps_ ? state_[field].write_rows(next_rows(), values) : state_[field].write_block(position_, values);
}

void ExperienceBuffer::write(const Tensor& observations, const Tensors& fields) {
  for (const auto& [store, values] : split(observations)) put(store, values);
  for (const auto& [name, values] : fields) put(name, values);
}

void ExperienceBuffer::write(const Outcome& outcome) {
  put("rewards", outcome.rewards);
  put("terminated", outcome.terminated);
  put("truncated", outcome.truncated);
  const Tensors led_to = split(outcome.next_observations);
  if (shares_) {
    put_shared(led_to);
  } else {
    for (const auto& [store, values] : led_to) put(next(store), values);
  }
  position_.assign(position_ + (wraps_ ? environments_ : 1));
}

// It goes by the observations themselves, because a host may reset an environment without flagging the step
// before.
void ExperienceBuffer::put_shared(const Tensors& next_observations) {
  const Variable &shared = state_[kShared], &lags = state_[kLags];
  const Tensor rows = next_rows(), before = (rows - environments_) % capacity_,
               places = (before - shared) % capacity_;
  Tensors led_to;
  Tensor is_same = position_ > 0;
  for (const std::string& store : stores_) {
    led_to.add(store, state_[next(store)].read_rows(places));
    is_same = is_same & min(led_to[store] == state_[store].read_rows(rows), -1);
  }

  const Tensor kept = cast(!is_same, DType::float64),
               order = arange(environments_, DType::int64, rows.device());
  const Tensor packed = cast(scan(kept, 1, Direction::forward) - kept, DType::int64);
  const Tensor sources = scatter_add(kept * cast(order, DType::float64), packed, 0, environments_);
  for (const auto& [store, values] : led_to)
    state_[next(store)].write_rows(places, take(values, cast(sources, DType::int64), 0));
  lags.write_rows(before, where(is_same, -1, shared + order - packed));
  shared.assign(shared + sum(is_same));
  lags.write_rows(rows, broadcast_to(shared, rows.shape()));
  for (const auto& [store, values] : next_observations)
    state_[next(store)].write_rows((rows - shared) % capacity_, values);
}

void ExperienceBuffer::clear() {
  position_.assign(zeros_like(position_));
  if (shares_) state_[kShared].assign(zeros_like(position_));
}

Tensor ExperienceBuffer::all(std::string_view field) const {
  if (field != kObservations && field != kNext) return state_[field];
  if (field == kNext && shares_) return at(field, arange(capacity_, DType::int64, position_.device()));
  return join([&](const std::string& store) { return state_[field == kNext ? next(store) : store].read(); });
}

Tensor ExperienceBuffer::at(std::string_view field, const Tensor& rows) const {
  if (field != kObservations && field != kNext) return state_[field].read_rows(rows);
  return join([&](const std::string& store) {
    return field == kNext ? next_at(store, rows) : state_[store].read_rows(rows);
  });
}

Tensor ExperienceBuffer::next_at(const std::string& store, const Tensor& rows) const {
  if (!shares_) return state_[next(store)].read_rows(rows);
  const Tensor lags = state_[kLags].read_rows(rows);
  return where(expand_dims(lags < 0, -1), state_[store].read_rows((rows + environments_) % capacity_),
               state_[next(store)].read_rows((rows - lags) % capacity_));
}

Tensor ExperienceBuffer::is_cut_short() const {
  const auto earlier = [&](std::string_view name) {
    return slice(state_[name], 0, 0, capacity_ - environments_);
  };
  Tensor differs = shares_ ? earlier(kLags) >= 0 : earlier("truncated");
  for (size_t i = 0; !shares_ && i < stores_.size(); ++i)
    differs =
        differs | max(earlier(next(stores_[i])) != slice(state_[stores_[i]], 0, environments_, capacity_), 1);
  return (differs | earlier("truncated")) & !earlier("terminated");
}

std::vector<int64_t> ExperienceBuffer::rows_cut_short() const {
  const auto live = [&](const std::string& name) -> const Tensor& { return detail::live(state_[name]); };
  const std::span<const bool> terminated = live("terminated").data<bool>(),
                              truncated = live("truncated").data<bool>();
  const std::span<const int64_t> lags = shares_ ? live(kLags).data<int64_t>() : std::span<const int64_t>();
  std::vector<std::pair<const Node*, const Node*>> compared;
  for (size_t i = 0; !shares_ && i < stores_.size(); ++i)
    compared.emplace_back(&live(next(stores_[i])).node(), &live(stores_[i]).node());
  std::vector<int64_t> rows;
  rows.reserve(capacity_);
  for (int64_t row = 0, following = environments_; row < capacity_; ++row, ++following) {
    bool is_continued = following < capacity_ && !truncated[row] && (!shares_ || lags[row] < 0);
    for (const auto& [led_to, seen] : compared) {
      const int64_t bytes = seen->shape[1] * size_of(seen->dtype);
      is_continued = is_continued &&
                     std::memcmp(led_to->data() + row * bytes, seen->data() + following * bytes, bytes) == 0;
    }
    if (!is_continued && !terminated[row]) rows.push_back(row);
  }
  return rows;
}

}  // namespace pullback
