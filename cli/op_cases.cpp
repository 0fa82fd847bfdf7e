#include <cmath>
#include <numbers>

#include <pullback/algos/advantages.h>
#include <pullback/autodiff/derivatives.h>
#include <pullback/cli/op_cases.h>
#include <pullback/engine/ops/rules.h>
#include <pullback/nn/distributions.h>
#include <pullback/nn/full_gaussian.h>
#include <pullback/nn/losses.h>
#include <pullback/nn/steps.h>

// A row's function, of its inputs x[0], x[1] and so on.
#define OF_X(expression) [](const std::vector<Tensor>& x) -> Tensor { return expression; }

namespace pullback {
namespace {

using Values = std::vector<double>;

Values each(const Tensor& x, double (*f)(double)) {
  Values results = x.to_vector<double>();
  for (double& value : results) value = f(value);
  return results;
}

/// Makes an op that has no derivative a factor of something that has.
Tensor weighted(const Tensor& weights, const Tensor& x) { return cast(weights, x.dtype()) * x; }

/// Reads enough small pieces for their cotangents to be scattered together: each row, and the last one again.
Tensor many_pieces(const Tensor& x) {
  Tensor total = sum(take(x, full({1, 1}, -1, DType::int32, x.device()), 0) * x[0]);
  for (int64_t row = 0; row < x.shape()[0]; ++row) total = total + sum(square(x[row]));
  return total;
}

class Table {
 public:
  explicit Table(Device device) : device_(device) {
    add_unary();
    add_binary();
    add_shapes();
    add_products();
    add_factors();
    add_reductions();
    add_indexing();
    add_composed();
    add_distributions();
    add_learning();
    add_derivatives();
  }

  std::vector<OpCase> rows;

 private:
  Tensor real(const Values& values, const Shape& shape) const { return tensor(values, shape, device_); }
  Tensor real(const Values& values) const { return real(values, {std::ssize(values)}); }
  Tensor whole(const std::vector<int64_t>& values) const {
    return tensor(values, {std::ssize(values)}, device_);
  }
  /// 1, 2, 3 and so on
  Tensor counting(const Shape& shape) const {
    return reshape(arange(shape.count(), DType::float64, device_) + 1, shape);
  }

  void row(std::string name, OpCase::Function f, std::vector<Tensor> inputs, Values expected) {
    rows.push_back({std::move(name), std::move(f), std::move(inputs), std::move(expected)});
  }

  void add_unary() {
    const Tensor mixed = real({-1.5, 0.25, 2.75}), positive = real({0.25, 1, 9});
    row("negative", OF_X(-x[0]), {mixed}, {1.5, -0.25, -2.75});
    row("abs", OF_X(abs(x[0])), {mixed}, {1.5, 0.25, 2.75});
    row("floor", OF_X(floor(x[0])), {mixed}, {-2, 0, 2});
    row("sqrt", OF_X(sqrt(x[0])), {positive}, {0.5, 1, 3});
    row("exp", OF_X(exp(x[0])), {mixed}, each(mixed, std::exp));
    row("log", OF_X(log(x[0])), {positive}, each(positive, std::log));
    row("log1p", OF_X(log1p(x[0])), {positive}, each(positive, std::log1p));
    row("tanh", OF_X(tanh(x[0])), {mixed}, each(mixed, std::tanh));
    row("sin", OF_X(sin(x[0])), {mixed}, each(mixed, std::sin));
    row("cos", OF_X(cos(x[0])), {mixed}, each(mixed, std::cos));
    row("relu", OF_X(relu(x[0])), {mixed}, {0, 0.25, 2.75});
    row("flush_tiny", OF_X(flush_tiny(x[0])), {real({1e-310, 2})}, {0, 2});
    row("leaf", OF_X(x[0]), {mixed}, {-1.5, 0.25, 2.75});
    row("full", OF_X(x[0] * full_like(x[0], 4)), {mixed}, {-6, 1, 11});
    row("stop_gradient", OF_X(x[0] * stop_gradient(floor(x[0]))), {mixed}, {3, 0, 5.5});
    row("cast", OF_X(weighted(cast(x[0], DType::int32), x[0])), {mixed}, {1.5, 0, 5.5});
    row("check_finite", OF_X((check_finite(x[0], "x"), x[0])), {mixed}, {-1.5, 0.25, 2.75});
  }

  void add_binary() {
    const Tensor a = counting({2, 3}), b = real({0.5, 4, 2.5}), column = real({2, -4}, {2, 1}),
                 across = real({1, 2, 4}, {1, 3});
    row("add", OF_X(x[0] + x[1]), {a, b}, {1.5, 6, 5.5, 4.5, 9, 8.5});
    row("add both stretched", OF_X(x[0] + x[1]), {column, across}, {3, 4, 6, -3, -2, 0});
    row("subtract", OF_X(x[0] - x[1]), {column, a}, {1, 0, -1, -8, -9, -10});
    row("multiply", OF_X(x[0] * x[1]), {a, column}, {2, 4, 6, -16, -20, -24});
    row("multiply by itself", OF_X(x[0] * x[0] * x[1]), {b, real({2}, {})}, {0.5, 32, 12.5});
    row("divide", OF_X(x[0] / x[1]), {column, across}, {2, 1, 0.5, -4, -2, -1});
    row("pow", OF_X(pow(x[0], x[1])), {across, column}, {1, 4, 16, 1, 1.0 / 16, 1.0 / 256});
    row("pow of a negative", OF_X(pow(x[0], 3)), {column}, {8, -64});
    row("pow at zero", OF_X(pow(x[0], 2)), {real({0})}, {0});
    row("pow to zero", OF_X(pow(x[0], x[1])), {b, real({0}, {})}, {1, 1, 1});
    row("pow of a number", OF_X(pow(2, x[0])), {column}, {4, 1.0 / 16});
    row("maximum", OF_X(maximum(x[0], x[1])), {a, b}, {1, 4, 3, 4, 5, 6});
    row("minimum", OF_X(minimum(x[0], x[1])), {a, b}, {0.5, 2, 2.5, 0.5, 4, 2.5});
    row("where", OF_X(where(x[0] > 2.5, x[1], x[2])), {a, b, column}, {2, 2, 2.5, 0.5, 4, 2.5});
    row("remainder", OF_X(weighted(x[1] % 3, x[0])), {b, whole({-1, 3, 7})}, {1, 0, 2.5});
    row("remainder of floats", OF_X(x[0] % x[1]), {real({-7, 0.5, 4.25}), real({3}, {})}, {2, 0.5, 1.25});
    row("floor_divide", OF_X(x[0] * floor_divide(x[0], x[1])), {real({-7, 0.5, 4.25}), real({-3}, {})},
        {-14, -0.5, -8.5});
    row("less", OF_X(weighted(x[1] < 3, x[0])), {b, whole({-1, 3, 7})}, {0.5, 0, 0});
    row("less_equal", OF_X(weighted(x[1] <= 3, x[0])), {b, whole({-1, 3, 7})}, {0.5, 4, 0});
    row("equal", OF_X(weighted(x[1] == 3, x[0])), {b, whole({-1, 3, 7})}, {0, 4, 0});
  }

  void add_shapes() {
    const Tensor a = counting({2, 3}), column = real({7, 8}, {2, 1});
    row("reshape", OF_X(reshape(x[0], {3, -1})), {a}, {1, 2, 3, 4, 5, 6});
    row("broadcast_to", OF_X(broadcast_to(x[0], {2, 2, 2})), {column}, {7, 7, 8, 8, 7, 7, 8, 8});
    row("transpose", OF_X(transpose(x[0])), {a}, {1, 4, 2, 5, 3, 6});
    row("transpose cyclic", OF_X(transpose(x[0], {1, 2, 0})), {counting({2, 2, 2})},
        {1, 5, 2, 6, 3, 7, 4, 8});
    row("slice", OF_X(slice(x[0], 1, 1, 2)), {a}, {2, 5});
    row("slice of rows", OF_X(x[0][-1]), {a}, {4, 5, 6});
    row("concatenate", OF_X(concatenate({x[1], x[0], x[1]}, -1)), {a, column},
        {7, 1, 2, 3, 7, 8, 4, 5, 6, 8});
    row("concatenate a constant", OF_X(concatenate({zeros_like(x[0]), x[0]}, 0)), {column}, {0, 0, 7, 8});
    row("squeeze", OF_X(squeeze(x[0], 1)), {column}, {7, 8});
    row("expand_dims", OF_X(expand_dims(x[0], 0)), {column}, {7, 8});
    row("stack", OF_X(stack({x[0], -x[0]}, 1)), {real({1, 2})}, {1, -1, 2, -2});
  }

  void add_products() {
    const Tensor a = counting({2, 3}), b = counting({3, 2}), v = real({1, 0, -2}),
                 batch = counting({2, 2, 2}), square = real({0, 1, 2, 0}, {2, 2});
    row("matmul", OF_X(matmul(x[0], x[1])), {a, b}, {22, 28, 49, 64});
    row("matmul a transposed", OF_X(matmul(x[0], x[1], {.a = true})), {b, counting({3, 1})}, {22, 28});
    row("matmul b transposed", OF_X(matmul(x[0], x[1], {.b = true})), {a, counting({1, 3})}, {14, 32});
    row("matmul both transposed", OF_X(matmul(x[0], x[1], {true, true})), {b, a}, {22, 49, 28, 64});
    row("matmul by a vector", OF_X(matmul(x[0], x[1])), {a, v}, {-5, -8});
    row("matmul of a vector", OF_X(matmul(x[0], x[1])), {v, b}, {-9, -10});
    row("matmul of two vectors", OF_X(matmul(x[0], x[1])), {v, v}, {5});
    row("matmul batched", OF_X(matmul(x[0], x[1], {.b = true})), {batch, batch},
        {5, 11, 11, 25, 61, 83, 83, 113});
    row("matmul sharing b", OF_X(matmul(x[0], x[1])), {batch, square}, {4, 1, 8, 3, 12, 5, 16, 7});
    row("matmul sharing a", OF_X(matmul(x[0], x[1], {.a = true})), {square, batch},
        {6, 8, 1, 2, 14, 16, 5, 6});
  }

  void add_factors() {
    // The 7 is above the diagonal, where a solve does not read.
    const Tensor lower = real({2, 7, 1, 4}, {2, 2}), b = real({2, 4, 9, 6}, {2, 2});
    row("cholesky", OF_X(cholesky(x[0])), {real({4, 2, -2, 2, 10, 5, -2, 5, 9}, {3, 3})},
        {2, 0, 0, 1, 3, 0, -1, 2, 2});
    row("cholesky batched and lopsided", OF_X(cholesky(x[0])), {real({4, 1, 3, 10, 9, -3, -3, 5}, {2, 2, 2})},
        {2, 0, 1, 3, 3, 0, -1, 2});
    row("solve_triangular", OF_X(solve_triangular(x[0], x[1])), {lower, b}, {1, 2, 2, 1});
    row("solve_triangular transposed", OF_X(solve_triangular(x[0], x[1], true)), {lower, real({4, 8})},
        {1, 2});
    row("solve_triangular sharing the matrix", OF_X(solve_triangular(x[0], x[1])),
        {lower, reshape(b, {2, 2, 1})}, {1, 0.75, 4.5, 0.375});
  }

  void add_reductions() {
    const Tensor a = real({3, 1, 5, 2, 8, -1}, {2, 3}), cube = counting({2, 2, 2});
    const Tensor steps = counting({3, 2}), decay = real({0.5, 2, -1, 0.5, 2, 3}, {3, 2});
    row("sum", OF_X(sum(x[0])), {a}, {18});
    row("sum of one axis", OF_X(sum(x[0], 0, true)), {a}, {5, 9, 4});
    row("sum of axes apart", OF_X(sum(x[0], {0, 2})), {cube}, {14, 22});
    row("max", OF_X(max(x[0], 1)), {a}, {5, 8});
    row("max of neighbours", OF_X(max(x[0], {0, 1})), {cube}, {7, 8});
    row("max of axes apart", OF_X(max(x[0], {-1, 0}, true)), {cube}, {6, 8});
    row("max of a tie", OF_X(max(stack({x[0], x[0], x[0]}, 0), 0)), {real({1, 2})}, {1, 2});
    row("min", OF_X(min(x[0], 0)), {a}, {2, 1, -1});
    row("mean", OF_X(mean(x[0], {1, 2})), {cube}, {2.5, 6.5});
    row("variance", OF_X(variance(x[0], 0)), {a}, {0.25, 12.25, 9});
    row("scan", OF_X(scan(x[0], x[1], Direction::forward)), {steps, decay}, {1, 2, 2, 5, 9, 21});
    row("scan in reverse", OF_X(scan(x[0], x[1], Direction::reverse)), {steps, decay}, {0, 16, -2, 7, 5, 6});
    row("scan of one row", OF_X(scan(x[0], x[1], Direction::reverse)), {real({4}), real({0.5}, {})}, {4});
  }

  void add_indexing() {
    const Tensor a = counting({2, 3}), at = whole({2, 0, -1}), grid = reshape(whole({1, 1, 0, 1}), {2, 2});
    row("take", OF_X(take(x[0], x[1], 1)), {a, at}, {3, 1, 3, 6, 4, 6});
    row("take a grid", OF_X(take(x[0], x[1], 0)), {real({5, 7}), grid}, {7, 7, 5, 7});
    row("take one", OF_X(take(x[0], x[1], -1)), {a, at[0]}, {3, 6});
    row("scatter_add", OF_X(scatter_add(x[0], x[1], -1, 3)), {a, at}, {2, 0, 4, 5, 0, 10});
    const Tensor image = reshape(real({1, 2, 3, 4, 5, 6}), {1, 2, 3, 1}),
                 filter = reshape(real({1, -2, 3, 5}), {2, 2, 1, 1});
    row("conv2d", OF_X(conv2d(x[0], x[1])), {image, filter}, {34, 41});
    row("conv2d with a stride and padding", OF_X(conv2d(x[0], x[1], 2, 1)), {image, filter}, {5, 21, -8, -7});
    row("flip", OF_X(flip(x[0], 1)), {a}, {3, 2, 1, 6, 5, 4});
    row("argmax", OF_X(weighted(argmax(x[0], 0), x[0])), {real({1, 2, 5})}, {2, 4, 10});
    row("slice many times", OF_X(many_pieces(x[0])),
        {reshape(arange(14, DType::float64, device_), {7, 2}) / 10}, {8.19 + 0.13});
    row("put", OF_X(weighted(apply(rules::put(x[1], x[1], x[2])), x[0])),
        {real({1, 1, 1}), at, whole({7, 8, 9})}, {8, 0, 9});
    // Philox's published first block for a key and counter of zeros
    row("uniform", OF_X(x[0] * apply({Op::uniform, {2}, DType::float64, {x[1]}})),
        {real({1, 1}), whole({0, 0})}, {0xe169c58d6627e8d5p-64, 0x9b00dbd8bc57ac4cp-64});
    row("permutation",
        OF_X(sum(square(take(x[0], apply({Op::permutation, {3}, DType::int32, {x[1]}}), 1)), 1)),
        {a, whole({1, 2})}, {14, 77});
  }

  void add_composed() {
    const double ln2 = std::log(2.0), ln3 = std::log(3.0);
    const Tensor odds = real({-ln3, 0, ln3, -800, 800}), logits = real({0, ln3, 1000, 1000}, {2, 2}),
                 masked = real({0, -HUGE_VAL, ln3});
    row("square", OF_X(square(x[0])), {real({-3, 0})}, {9, 0});
    row("clip", OF_X(clip(x[0], x[1], 2)), {real({-3, 1, 5}), real({-1}, {})}, {-1, 1, 2});
    row("sigmoid", OF_X(sigmoid(x[0])), {odds}, {0.25, 0.5, 0.75, 0, 1});
    row("softplus", OF_X(softplus(x[0])), {odds}, {2 * ln2 - ln3, ln2, 2 * ln2, 0, 800});
    const double pi = std::numbers::pi, root = std::sqrt(3.0);
    row("arctan2", OF_X(arctan2(x[0], x[1])), {real({1, root, -1, -root, 0}), real({root, -1, -root, 1, 2})},
        {pi / 6, 2 * pi / 3, -5 * pi / 6, -pi / 3, 0});
    row("cumsum", OF_X(cumsum(x[0], 1)), {counting({2, 3})}, {1, 3, 6, 4, 9, 15});
    row("solve", OF_X(solve(x[0] + eye(2, x[0].dtype(), x[0].device()), x[1])),
        {real({-1, 2, 4, 0}, {2, 2}), real({6, 7})}, {1, 3});
    row("logsumexp", OF_X(logsumexp(x[0], 1)), {logits}, {2 * ln2, 1000 + ln2});
    row("logsumexp masked", OF_X(logsumexp(x[0], {})), {masked}, {2 * ln2});
    row("logsumexp of a masked row", OF_X(logsumexp(logsumexp(stack({x[0], x[0] - HUGE_VAL}, 0), 1), 0)),
        {masked}, {2 * ln2});
    row("softmax masked, at a temperature", OF_X(softmax(x[0] * x[1] / square(x[1]), 0)),
        {masked, real({0.5}, {})}, {0.1, 0, 0.9});
    row("log_softmax", OF_X(log_softmax(x[0], -1)), {logits}, {-2 * ln2, ln3 - 2 * ln2, -ln2, -ln2});
    row("softmax", OF_X(softmax(x[0], 1)), {logits}, {0.25, 0.75, 0.5, 0.5});
    row("softmax masked", OF_X(softmax(x[0], 0)), {masked}, {0.25, 0, 0.75});
  }

  void add_distributions() {
    const double ln2 = std::log(2.0), ln3 = std::log(3.0), ln2pi = std::log(2 * std::numbers::pi);
    const Tensor mean = real({1, -1}), log_std = real({0, ln2}), point = real({2, 3});
    row("Gaussian::log_prob", OF_X(Gaussian(x[0], x[1]).log_prob(x[2])), {mean, log_std, point},
        {-2.5 - ln2 - ln2pi});
    row("Gaussian::entropy", OF_X(Gaussian(x[0], x[1]).entropy()), {mean, log_std}, {1 + ln2 + ln2pi});
    row("Gaussian::from_noise", OF_X(Gaussian(x[0], x[1]).from_noise(x[2])), {mean, log_std, point}, {3, 5});
    row("Gaussian::squash", OF_X(Gaussian(x[0], x[1]).squash(x[0]).log_prob), {real({0, 30}), log_std},
        {2 * std::log(std::cosh(30.0)) - ln2 - ln2pi});
    row("kl_divergence of Gaussians", OF_X(kl_divergence(Gaussian(x[0], x[1]), Gaussian(x[2], -x[1]))),
        {mean, log_std, point}, {40 - 2 * ln2});

    const Tensor leaning = real({1, -1, 0, ln2, 2}), standard = real({0, 0, 0, 0, 0});
    row("FullGaussian::log_prob", OF_X(FullGaussian(x[0]).log_prob(x[1])), {leaning, reshape(point, {1, 2})},
        {-1 - ln2 - ln2pi});
    row("FullGaussian::covariance", OF_X(FullGaussian(x[0]).covariance()), {leaning}, {1, 2, 2, 8});
    row("kl_divergence of full Gaussians", OF_X(kl_divergence(FullGaussian(x[0]), FullGaussian(x[1]))),
        {leaning, standard}, {4.5 - ln2});

    const Tensor masked = real({0, -HUGE_VAL, ln3}), even = real({2, 2, 2});
    const double entropy = 2 * ln2 - 0.75 * ln3;
    row("Categorical::log_prob", OF_X(Categorical(x[0]).log_prob(x[1])), {masked, whole({2})[0]},
        {ln3 - 2 * ln2});
    row("Categorical::entropy", OF_X(Categorical(x[0]).entropy()), {masked}, {entropy});
    row("kl_divergence of choices", OF_X(kl_divergence(Categorical(x[0]), Categorical(x[1]))), {masked, even},
        {ln3 - entropy});
  }

  void add_learning() {
    const Tensor a = real({1, 3}), b = real({2, 0}), steps = counting({3, 1});
    row("mean_squared_error", OF_X(mean_squared_error(x[0], x[1])), {a, b}, {5});
    row("clipped_surrogate", OF_X(clipped_surrogate(x[0], x[1], 0.25)),
        {real({1, 2, 2, 0.5}), real({3, 4, -4, -4})}, {3, 5, -8, -3});
    row("clip_norm", OF_X(flatten(clip_norm({{"a", x[0]}, {"b", x[1]}}, 1))), {real({3}), real({4})},
        {0.6, 0.8});
    row("adam_step",
        OF_X(adam_step(x[0], {x[1], x[2]}, x[3], x[3], {.beta1 = 0.5, .beta2 = 0.5, .epsilon = 1}).movement),
        {real({3}), real({9}), real({16}), real({1}, {})}, {2});
    row("standardize", OF_X(standardize(x[0])), {real({-1, 3})}, {-1, 1});
    row("generalized_advantages",
        OF_X(weighted(generalized_advantages(x[0], x[1], x[2], {x[3] == 3, x[3] == 1}, 0.5, 0.5).advantages,
                      x[0])),
        {steps, 2 * steps, 4 * steps, cast(steps, DType::int64)}, {1, 2.5, -9});
  }

  void add_derivatives() {
    const Tensor a = real({1, 2}), v = real({3, -1});
    row("grad", OF_X(grad(sum(pow(x[0], 5)), x[0])), {a}, {5, 80});
    row("jvp", OF_X(jvp(pow(x[0], 4), x[0], x[1])), {a, v}, {12, -32});
    row("hvp", OF_X(hvp(square(sum(square(x[0]))), x[0], x[1])), {a, v}, {68, -4});
    row("jacobian", OF_X(jacobian(pow(x[0], 3) * x[0][0], x[0])), {a}, {4, 0, 8, 12});
    row("hessian", OF_X(hessian(square(sum(square(x[0]))), x[0])), {a}, {28, 16, 16, 52});
  }

  Device device_;
};

}  // namespace

std::vector<OpCase> op_cases(Device device) { return Table(device).rows; }

std::vector<CheckedCase> gradcheck_ops(int order, Device device) {
  std::vector<CheckedCase> all;
  for (const OpCase& row : op_cases(device))
    all.push_back({row.name, gradcheck(row.function, row.inputs, {.order = order, .compiled = true})});
  return all;
}

}  // namespace pullback

#undef OF_X
