#include <numbers>

#include "near.h"

TEST(Tensors, AreMadeAndRead) {
  const pb::Tensor x = pb::tensor({1.0F, 2.0F, 3.0F, 4.0F, 5.0F, 6.0F}, {2, 3}, pb::Device::cpu());
  EXPECT_TRUE(x.defined() && !x.tracked() && x.device().is_host());
  EXPECT_TRUE(x.shape() == pb::Shape({2, 3}) && x.shape()[-1] == 3 && x.rank() == 2 && x.count() == 6);
  EXPECT_TRUE(x.dtype() == pb::dtype_of<float> && pb::size_of(x.dtype()) == 4 && pb::is_float(x.dtype()));
  EXPECT_EQ(x.device().name(), "cpu");
  EXPECT_EQ(x.data<float>()[4], 5);
  EXPECT_EQ(x.to(pb::Device())[1][2].item(), 6);
  EXPECT_EQ(pb::arange(3).to_vector<int64_t>(), (std::vector<int64_t>{0, 1, 2}));
  EXPECT_TRUE(near(pb::full({2}, 3) + pb::ones({2}) + pb::zeros({2}, pb::DType::float32), {4, 4}));
  EXPECT_TRUE(near(pb::full_like(x[0], 7) + pb::zeros_like(x[0]), {7, 7, 7}));
  EXPECT_THROW(x + pb::tensor(1.0), pb::Error);
}

TEST(Tensors, HaveElementwiseOps) {
  const pb::Tensor x = pb::tensor(0.5);
  EXPECT_TRUE(near(pb::stack({pb::sqrt(x), pb::exp(x), pb::log(x), pb::log1p(x), pb::tanh(x), pb::sin(x),
                              pb::cos(x), pb::sigmoid(x), pb::softplus(x)},
                             0),
                   {std::sqrt(0.5), std::exp(0.5), std::log(0.5), std::log(1.5), std::tanh(0.5),
                    std::sin(0.5), std::cos(0.5), 1 / (1 + std::exp(-0.5)), std::log(1 + std::exp(0.5))}));
  EXPECT_TRUE(near(
      pb::stack({pb::abs(-x), pb::floor(-x), pb::relu(-x), pb::square(x), pb::pow(x, 3), pb::maximum(x, 1),
                 pb::minimum(0, x), pb::clip(x, 0, 0.25), pb::flush_tiny(x), (1 - x * 4) / 2},
                0),
      {0.5, -1, 0, 0.25, 0.125, 1, 0, 0.25, 0.5, -0.5}));
  const pb::Tensor n = pb::arange(4);
  EXPECT_TRUE(near(pb::where(((n > 0) & (n <= 2)) | (n == 3), n % 2, -1), {-1, 1, 0, 1}));
  EXPECT_TRUE(near(!(n < 1) & (n != 2) & (n >= 0), {0, 1, 0, 1}));
  EXPECT_THROW(pb::check_finite(pb::log(-x), "a logarithm"), pb::NonFiniteError);
  EXPECT_TRUE(pb::non_finite_origin(x).empty());
}

TEST(Tensors, AreRearrangedAndReduced) {
  const pb::Tensor x = pb::reshape(pb::arange(6, pb::DType::float64), {2, -1});
  EXPECT_TRUE(near(pb::transpose(x), {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(near(pb::concatenate({pb::slice(x, 1, 0, 1), pb::flip(x, 1)}, 1), {0, 2, 1, 0, 3, 5, 4, 3}));
  EXPECT_TRUE(near(pb::broadcast_to(pb::squeeze(pb::expand_dims(x[0], 0), 0), {2, 3}), {0, 1, 2, 0, 1, 2}));
  EXPECT_TRUE(near(pb::take(x, pb::tensor({2, 0}), 1), {2, 0, 5, 3}));
  EXPECT_TRUE(near(pb::scatter_add(x[1], pb::tensor({1, 1, 0}), 0, 2), {5, 7}));
  EXPECT_TRUE(near(pb::sum(x, 0) + pb::mean(x) + pb::variance(x, 0), {7.75, 9.75, 11.75}));
  EXPECT_TRUE(near(pb::max(x, 1, true) - pb::min(x, {0, 1}), {2, 5}));
  EXPECT_TRUE(near(pb::argmax(x, -1), {2, 2}));
  EXPECT_TRUE(near(pb::scan(x[1], 0.5, pb::Direction::forward), {3, 5.5, 7.75}));
  EXPECT_TRUE(near(pb::scan(x[1], 0.5, pb::Direction::reverse), {6.25, 6.5, 5}));

  const pb::Tensor logits = pb::log(pb::tensor({1.0, 3.0}));
  EXPECT_TRUE(near(pb::softmax(logits, 0) + pb::exp(pb::log_softmax(logits, 0)), {0.5, 1.5}));
  EXPECT_TRUE(near(pb::logsumexp(logits, 0), {2 * std::numbers::ln2}));
}

TEST(Tensors, HaveLinearAlgebra) {
  const pb::Tensor lower = pb::tensor({2.0, 0.0, 1.0, 3.0}, {2, 2});
  const pb::Tensor product = pb::matmul(lower, lower, {.a = false, .b = true});
  EXPECT_TRUE(near(product, {4, 2, 2, 10}));
  EXPECT_TRUE(near(pb::cholesky(product), {2, 0, 1, 3}));
  EXPECT_TRUE(near(pb::solve_triangular(lower, product), {2, 1, 0, 3}));
}

TEST(Tensors, AreKeptInVariablesSetsAndFiles) {
  const pb::Variable rows(pb::zeros({3}), "rows");
  const pb::Tensor before = rows.read();
  rows.write_rows(pb::arange(2), pb::tensor({2.0F, 4.0F}));
  EXPECT_TRUE(near(before, {0, 0, 0}));
  EXPECT_TRUE(near(rows.read_rows(pb::arange(2)), {2, 4}));

  pb::Variables all{{"a.rows", rows}};
  all.add("b", pb::Variable::parameter(pb::tensor(1.0F)));
  EXPECT_TRUE(all.under("a.")["rows"].is(rows) && all["b"].is_parameter() && all.only({"b"}).size() == 1);
  pb::blend(all, pb::unflatten(pb::zeros({4}), all), 0.5);
  EXPECT_TRUE(near(pb::flatten(all), {1, 2, 0, 0.5}));

  pb::TensorFile{.tensors = all, .metadata = {{"key", "value"}}}.save("tensors.safetensors");
  const pb::TensorFile file = pb::TensorFile::load("tensors.safetensors");
  pb::assign(all, file.tensors.map([](const std::string&, const pb::Tensor& x) { return 2 * x; }));
  EXPECT_TRUE(near(pb::flatten(all), {2, 4, 0, 1}));
  EXPECT_EQ(file.metadata.at("key"), "value");
  EXPECT_THROW(pb::TensorFile::load("absent"), pb::InputError);
}

// Each bound is over five standard errors.
TEST(Tensors, AreDrawnAtRandom) {
  pb::Generator generator(1, "draws", pb::Device::cpu());
  const pb::Tensor first = generator.normal({10'000});
  EXPECT_TRUE(near(pb::variance(first), {1}, 0.08));
  EXPECT_TRUE(near(pb::mean(generator.uniform({10'000}, pb::DType::float64)), {0.5}, 0.02));
  EXPECT_TRUE(near(pb::max(generator.integers({1000}, 3)), {2}));
  EXPECT_TRUE(near(pb::sum(generator.permutation(5)), {10}));
  generator.reseed(1);
  EXPECT_TRUE(near(pb::max(pb::abs(generator.normal({10'000}) - first)), {0}));

  pb::Rng rng(1);
  double total = 0;
  for (int i = 0; i < 10'000; ++i)
    total += rng.uniform(1, 3) + rng.normal(4, 0.5) + static_cast<double>(rng.integer(3));
  EXPECT_NEAR(total / 10'000, 2 + 4 + 1, 0.06);
}
