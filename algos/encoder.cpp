#include <algorithm>

#include <pullback/algos/encoder.h>
#include <pullback/engine/ops.h>

namespace pullback {

namespace {

/// Whether it has choices to spread. Gymnasium leaves those of a MultiBinary as they are too.
bool needs_one_hot(const Space& space) {  // NOLINT(misc-no-recursion)
  return space.is_discrete() || space.kind == Space::Kind::multi_discrete ||
         (space.kind == Space::Kind::parts && std::ranges::any_of(space.parts, needs_one_hot));
}

Tensor spread(const Space& space, const Tensor& x) {  // NOLINT(misc-no-recursion)
  if (!needs_one_hot(space)) return x;
  if (space.kind != Space::Kind::parts) {
    std::vector<int64_t> elements;
    std::vector<double> alternatives;
    for (int64_t i = 0; i < space.size(); ++i) {
      elements.insert(elements.end(), space.alternatives(i), i);
      for (int64_t j = 0; j < space.alternatives(i); ++j)
        alternatives.push_back(space.low[i] + static_cast<double>(j));
    }
    const Shape row{std::ssize(elements)};
    return cast(take(x, tensor(elements, row, x.device()), -1) ==
                    cast(tensor(alternatives, row, x.device()), x.dtype()),
                x.dtype());
  }
  std::vector<Tensor> pieces;
  int64_t at = 0;
  for (const Space& part : space.parts) {
    pieces.push_back(spread(part, slice(x, -1, at, at + part.size())));
    at += part.size();
  }
  return concatenate(pieces, -1);
}

int64_t statistics_of(const Encoder::Stretch& stretch) {
  return stretch.space.is_image() ? 1 : stretch.inputs;
}

std::vector<Encoder::Stretch> stretches_of(const Space& space) {
  std::vector<Encoder::Stretch> all;
  space.for_each_leaf([&](const Space& leaf, int64_t first) {
    if (leaf.size() == 0) return;
    if (all.empty() || leaf.is_image() || all.back().space.is_image()) {
      all.push_back({leaf.is_image() ? leaf : Space{.kind = Space::Kind::parts}, first, 0,
                     all.empty() ? 0 : all.back().input + all.back().inputs, 0,
                     all.empty() ? 0 : all.back().statistic + statistics_of(all.back())});
    }
    if (!leaf.is_image()) all.back().space.parts.push_back(leaf);
    all.back().size += leaf.size();
    for (int64_t i = 0; i < leaf.size(); ++i)
      all.back().inputs += needs_one_hot(leaf) ? leaf.alternatives(i) : 1;
  });
  if (all.empty()) fail<InputError>("an observation must have at least one element");
  return all;
}

}  // namespace

Encoder::Encoder(const Space& space, bool normalizes, Device device)
    : row_size_(space.size()),
      mask_size_(space.mask_size()),
      stretches_(stretches_of(space)),
      is_off_(tensor(false, device), "is_off") {
  if (normalizes)
    normalizer_.emplace(Shape{stretches_.back().statistic + statistics_of(stretches_.back())}, device);
}

Tensor Encoder::unscaled(const Tensor& observations, const Stretch& stretch) const {
  if (observations.rank() == 0 || observations.shape()[-1] != row_size_)
    fail("an observation has ", row_size_, " elements, but got ", describe(observations));
  const Tensor x = slice(observations, -1, stretch.first, stretch.first + stretch.size);
  return stretch.space.is_image() ? x * (1 / std::clamp(std::ranges::max(stretch.space.high), 1.0, 255.0))
                                  : spread(stretch.space, x);
}

Tensor Encoder::operator()(const Tensor& observations, const std::optional<Standardization>& by) const {
  std::vector<Tensor> pieces;
  for (const Stretch& stretch : stretches_) {
    const auto own = [&](const Tensor& all) {
      return slice(all, 0, stretch.statistic, stretch.statistic + statistics_of(stretch));
    };
    const Tensor x = unscaled(observations, stretch);
    const Tensor standard = by ? Standardization{own(by->shift), own(by->scale)}(x) : x;
    pieces.push_back(by && normalizer_ ? where(is_off_, x, standard) : standard);
  }
  return concatenate(pieces, -1);
}

Tensor Encoder::operator()(const Tensor& observations) const {
  return (*this)(observations, normalizer_ ? std::optional(normalizer_->current()) : std::nullopt);
}

Tensor Encoder::masks(const Tensor& observations) const {
  return mask_size_ > 0 ? slice(observations, -1, row_size_ - mask_size_, row_size_) != 0 : Tensor();
}

std::pair<Tensor, Tensor> Encoder::moments(const Tensor& observations) const {
  std::vector<Tensor> means, variances;
  for (const Stretch& stretch : stretches_) {
    const Tensor x = stop_gradient(unscaled(observations, stretch));
    const bool is_pooled = stretch.space.is_image();
    means.push_back(cast(is_pooled ? mean(x, -1, true) : x, DType::float64));
    variances.push_back(is_pooled ? cast(variance(x, -1, true), DType::float64) : zeros_like(means.back()));
  }
  return {concatenate(means, -1), concatenate(variances, -1)};
}

void Encoder::update(const Tensor& observations) {
  if (!normalizer_) return;
  if (!has_images()) return normalizer_->update(unscaled(observations, stretches_[0]));
  const auto [means, variances] = moments(observations);
  check_finite(means, "a row given to the Normalizer");
  normalizer_->update(observations.shape()[0], mean(means, 0), variance(means, 0) + mean(variances, 0));
}

std::optional<Standardization> Encoder::standardization() const {
  return normalizer_ && is_off_.item() == 0 ? std::optional(normalizer_->current()) : std::nullopt;
}

Variables Encoder::state() const {
  Variables all;
  if (!normalizer_) return all;
  all.add_all(normalizer_->state(), kPrefix);
  all.add(text(kPrefix, "is_off"), is_off_);
  return all;
}

}  // namespace pullback
