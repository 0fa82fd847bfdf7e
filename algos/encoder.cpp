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

}  // namespace

Encoder::Encoder(Space space, bool normalizes, Device device)
    : space_(std::move(space)),
      size_(one_hot(zeros({1, space_.size()})).count()),
      is_off_(tensor(false, device), "is_off") {
  if (normalizes) normalizer_.emplace(Shape{size_}, device);
}

Tensor Encoder::one_hot(const Tensor& observations) const {
  if (observations.rank() == 0 || observations.shape()[-1] != space_.size())
    fail("an observation has ", space_.size(), " elements, but got ", describe(observations));
  return spread(space_, observations);
}

Tensor Encoder::operator()(const Tensor& observations) const {
  const Tensor x = one_hot(observations);
  return normalizer_ ? where(is_off_, x, (*normalizer_)(x)) : x;
}

void Encoder::update(const Tensor& observations) {
  if (normalizer_) normalizer_->update(one_hot(observations));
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
