#include <algorithm>

#include <pullback/autodiff/grad.h>
#include <pullback/engine/rng.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/tests/engine/random_program.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

DType other_float(DType dtype) { return dtype == DType::float32 ? DType::float64 : DType::float32; }

/// Makes one random move after another on a pool of float matrices. No choice depends on a value.
class Improviser {
 public:
  Improviser(Rng rng, std::array<int64_t, 3> widths, std::vector<Tensor> arguments,
             RandomProgram::State& state, bool is_pure)
      : rng_(rng), widths_(widths), pool_(std::move(arguments)), state_(state), is_pure_(is_pure) {
    for (const Variable& variable : state.variables) {
      if (one_in(2)) pool_.push_back(variable);
    }
  }

  std::vector<Tensor> run() {
    pool_.push_back(pool_[0]);
    for (int64_t layers = rng_.integer(4); layers > 0; --layers) keep(layer(latest()));
    if (one_in(3)) differentiate(1);
    for (int64_t moves = 4 + rng_.integer(24); moves > 0; --moves) move();
    results_.push_back(pool_.back());
    while (!one_in(3)) results_.push_back(any());
    return results_;
  }

 private:
  bool one_in(int64_t n) { return rng_.integer(n) == 0; }
  int axis() { return static_cast<int>(rng_.integer(2)); }
  template <class Range>
  auto pick(const Range& range) {
    return range[rng_.integer(std::ssize(range))];
  }
  Tensor latest() const { return pool_.back(); }
  Tensor any() { return one_in(2) ? latest() : pick(pool_); }
  Tensor indices(int64_t count, int64_t length) {
    std::vector<int64_t> chosen(count);
    for (int64_t& index : chosen) index = rng_.integer(2 * length) - length;
    return integers(chosen);
  }

  /// Something of this shape and type: from the pool as it is if possible, or else cut or stretched to fit.
  Tensor like(const Shape& shape, DType dtype) {
    std::vector<Tensor> fitting;
    for (const Tensor& x : pool_) {
      if (x.count() == shape.count()) fitting.push_back(x);
    }
    if (!fitting.empty() && !one_in(6)) {
      const Tensor x = cast(pick(fitting), dtype);
      const bool turned = x.shape() == Shape{shape[1], shape[0]} && one_in(2);
      return turned ? transpose(x) : reshape(x, shape);
    }
    Tensor x = cast(any(), dtype);
    for (const int at : {0, 1}) {
      const int64_t spare = x.shape()[at] - shape[at];
      if (spare <= 0) continue;
      const int64_t start = rng_.integer(spare + 1);
      x = slice(x, at, start, start + shape[at]);
    }
    for (const int at : {0, 1}) {
      if (x.shape()[at] != 1 && x.shape()[at] != shape[at])
        x = take(x, indices(shape[at], x.shape()[at]), at);
    }
    return broadcast_to(x, shape);
  }

  /// An operand that broadcasts against `x`.
  Tensor partner(const Tensor& x) {
    Shape shape = x.shape();
    while (one_in(3)) shape = shape.with(axis(), 1);
    return like(shape, x.dtype());
  }

  Tensor unary(const Tensor& x) {
    switch (rng_.integer(14)) {
      case 0: return tanh(x);
      case 1: return relu(x);
      case 2: return sin(x);
      case 3: return -abs(x);
      case 4: return sqrt(1 + x * x);
      case 5: return sigmoid(x);
      case 6: return log1p(abs(x));
      case 7: return is_pure_ && !one_in(3) ? x : cast(x, other_float(x.dtype()));
      case 8: return x - cast(cast(x, DType::int32) % 3, x.dtype());
      case 9: return exp(cos(x));
      case 10: return log(2 + tanh(x));
      case 11: return x - floor(x + 0.3) + (x + 0.3) % (3 + sin(x)) * floor_divide(x + 0.4, 2);
      case 12: return flush_tiny(x);
      default: return x * rng_.uniform(-1, 1) + 0.25;
    }
  }

  Tensor binary(const Tensor& x) {
    const Tensor y = partner(x);
    switch (rng_.integer(9)) {
      case 0: return x + y;
      case 1: return y - x;
      case 2: return x * y;
      case 3: return x / (1 + y * y);
      case 4: return maximum(x, y);
      case 5: return x * (1 - y * y);
      case 6: return minimum(x, y);
      case 7: return pow(2 + sin(x), tanh(y));
      default: return where(x < y, x, partner(x));
    }
  }

  Tensor chain(Tensor x) {
    for (int64_t links = 20 + rng_.integer(30); links > 0; --links) {
      x = one_in(3) ? sin(binary(x)) : unary(x);
      if (one_in(12)) pool_.push_back(x);
    }
    return x;
  }

  Tensor layer(const Tensor& x) {
    const bool turn_x = x.shape()[1] > std::ranges::max(widths_) ? one_in(2) : one_in(7), turn_w = one_in(3);
    const int64_t k = x.shape()[turn_x ? 0 : 1], n = pick(widths_);
    const Tensor w = like(turn_w ? Shape{n, k} : Shape{k, n}, x.dtype()) / k;
    Tensor y = one_in(3) ? matmul(turn_x ? transpose(x) : x, turn_w ? transpose(w) : w)
                         : matmul(x, w, {turn_x, turn_w});
    if (one_in(6)) pool_.push_back(y);
    if (!one_in(3)) y = y + (one_in(2) ? like({1, n}, x.dtype()) : partner(y));
    return one_in(3) ? y : one_in(2) ? tanh(y) : relu(y);
  }

  Tensor rearranged(const Tensor& x) {
    const int at = axis();
    const int64_t length = x.shape()[at];
    switch (rng_.integer(9)) {
      case 0: return transpose(x);
      case 1: return reshape(x, {x.shape()[1], x.shape()[0]});
      case 2: return slice(x, at, rng_.integer(length), length);
      case 3: return mean(x, at, true);
      case 4: return max(x, at, true);
      case 5: return softmax(x, at);
      case 6: return scatter_add(x, indices(length, length), at, length);
      case 7:
        return scan(x, 0.5 * tanh(like(x.shape(), x.dtype())),
                    at == 0 ? Direction::forward : Direction::reverse);
      default: return mean(x, {}, true);
    }
  }

  /// Solves a positive definite system that is as wide as `x`.
  Tensor solved(const Tensor& x) {
    const int64_t n = x.shape()[1];
    if (n > 20) return x;
    const Tensor a = tanh(like({n, n}, x.dtype())), index = arange(n, DType::int64, device());
    const Tensor unit = cast(reshape(index, {n, 1}) == reshape(index, {1, n}), x.dtype());
    const Tensor lower = cholesky(matmul(a, a, {.b = true}) + unit);
    return transpose(solve_triangular(lower, transpose(x), one_in(2)));
  }

  Tensor joined(const Tensor& x) {
    const int at = axis();
    std::vector<Tensor> parts{x};
    const bool many = x.count() < 1000 && one_in(3);
    for (int64_t more = many ? 80 : 1 + rng_.integer(2); more > 0; --more) {
      parts.push_back(like(x.shape().with(at, 1 + rng_.integer(2)), x.dtype()));
    }
    return concatenate(parts, at);
  }

  Tensor noisy(const Tensor& x) {
    Generator& generator = state_.generator;
    if (one_in(2)) return take(x, generator.permutation(x.shape()[0]), 0);
    return x + (one_in(2) ? generator.normal(x.shape(), x.dtype()) : generator.uniform(x.shape(), x.dtype()));
  }

  void differentiate(int order) {
    Tensor y = mean(sin(pool_.back()));
    std::vector<Tensor> xs{pick(pool_), pick(pool_), pool_[0]};
    for (const Variable& variable : state_.variables) {
      if (one_in(2)) xs.push_back(variable);
    }
    for (; order > 0; --order) {
      const std::vector<Tensor> gradients =
          grad(y, xs, {.create_graph = order > 1 || one_in(2), .allow_unused = true});
      for (const Tensor& gradient : gradients) {
        (one_in(2) ? results_ : pool_).push_back(gradient);
        y = y + cast(mean(sin(gradient)), y.dtype());
      }
    }
  }

  void write(const Variable& variable) {
    const Shape& shape = variable.shape();
    const Tensor value = like(shape, variable.dtype());
    switch (rng_.integer(6)) {
      case 0: return variable.assign(value);
      case 1: return variable.assign(0.5 * variable + sin(value));
      case 2:  // A result that is also assigned
        results_.push_back(pool_.emplace_back(tanh(value - variable)));
        return variable.assign(pool_.back());
      case 3:
      case 4: return write_with_twin(variable, value);
      default:
        do {
          const int64_t count = 1 + rng_.integer(3);
          variable.write_rows(indices(count, shape[0]), like({count, shape[1]}, variable.dtype()));
          if (one_in(3)) pool_.push_back(variable.read_rows(indices(2, shape[0])));
        } while (one_in(2));
    }
  }

  /// Swaps two variables that are alike, mixes them, or gives both one value.
  void write_with_twin(const Variable& variable, const Tensor& value) {
    for (const Variable& twin : state_.variables) {
      if (twin.is(variable) || twin.shape() != variable.shape() || twin.dtype() != variable.dtype()) continue;
      const Tensor mine = variable, theirs = twin, shared = sin(value + mine);
      const std::array choices{mine, theirs, shared, shared, shared - theirs};
      const bool swaps = one_in(3);
      variable.assign(swaps ? theirs : pick(choices));
      twin.assign(swaps ? mine : pick(choices));
      return;
    }
  }

  void keep(const Tensor& x) {
    if (x.count() <= std::max<int64_t>(100'000, 2 * pool_[0].count())) pool_.push_back(x);
  }

  void move() {
    const int64_t choice = rng_.integer(40);
    if (choice < 4) return keep(unary(any()));
    if (choice < 9) return keep(binary(any()));
    if (choice < 18) return keep(layer(one_in(3) ? pool_[0] : any()));
    if (choice < 22) return keep(rearranged(any()));
    if (choice < 23) return keep(chain(any()));
    if (choice < 24) return keep(joined(any()));
    if (choice < 25) return keep(noisy(any()));
    if (choice < 28) return keep(pick(state_.variables));
    if (choice < 29) return keep(solved(any()));
    if (choice < 36) return is_pure_ ? keep(rearranged(binary(any()))) : write(pick(state_.variables));
    if (choice < 37) return results_.push_back(one_in(2) ? argmax(any(), axis()) : any() > 0);
    if (choice < 38) return check_finite(cast(any() > 0, DType::float32), "a mask");
    if (gradients_left_-- > 0) differentiate(one_in(3) ? 2 : 1);
  }

  Rng rng_;
  std::array<int64_t, 3> widths_;
  std::vector<Tensor> pool_, results_;
  RandomProgram::State& state_;
  bool is_pure_;
  int gradients_left_ = 2;
};

}  // namespace

RandomProgram::RandomProgram(uint64_t seed, Kind kind) : seed_(seed), kind_(kind) {
  Rng rng(stream_key(seed, "shapes"));
  const bool tall = kind == Kind::tall;
  dtype_ = rng.integer(2) == 0 && kind != Kind::pure ? DType::float32 : DType::float64;
  rows_ =
      tall ? (dtype_ == DType::float32 ? 576 : 288) + rng.integer(3) * rng.integer(40) : 1 + rng.integer(9);
  widths_ = {tall ? 57 + rng.integer(16) : 1 + rng.integer(6), 1 + rng.integer(4), 14 + rng.integer(6)};
  if (kind == Kind::large) rows_ = 500 + rng.integer(700), widths_[0] = 100 + rng.integer(60);
}

RandomProgram::State RandomProgram::initial_state() const {
  State state{{}, Generator(seed_, "program", device())};
  const auto [a, b, c] = widths_;
  for (const Shape& shape : {Shape{a, c}, {a, c}, {a, a}, {c, b}, {1, a}, {1, a}, {rows_, a}}) {
    const Tensor initial = state.generator.normal(shape, dtype_);
    state.variables.push_back(state.variables.size() % 4 == 1 ? Variable(initial)
                                                              : Variable::parameter(initial));
  }
  return state;
}

std::vector<Tensor> RandomProgram::arguments(int call) const {
  Generator generator(seed_, text("call ", call), device());
  return {generator.normal({rows_, widths_[0]}, dtype_), generator.normal({rows_, widths_[1]}, dtype_),
          generator.normal({1, widths_[2]}, kind_ == Kind::pure ? dtype_ : other_float(dtype_))};
}

std::vector<Tensor> RandomProgram::operator()(const std::vector<Tensor>& arguments, State& state) const {
  return Improviser(Rng(stream_key(seed_, "moves")), widths_, arguments, state, kind_ == Kind::pure).run();
}

}  // namespace pullback::test
