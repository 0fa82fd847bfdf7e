#include <pullback/autodiff/grad.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/generator.h>
#include <pullback/engine/rng.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

std::vector<double> plain_convolution(const Tensor& images, const Tensor& filters, int64_t stride,
                                      int64_t padding) {
  const Shape &in = images.shape(), &window = filters.shape();
  const std::vector<double> pixels = values(images), weights = values(filters);
  const auto response = [&](int64_t image, int64_t top, int64_t left, int64_t filter) {
    double total = 0;
    for (int64_t at = 0; at < window.count(0, 3); ++at) {
      const int64_t y = top + at / window[2] / window[1], x = left + at / window[2] % window[1];
      if (y < 0 || x < 0 || y >= in[1] || x >= in[2]) continue;
      total += pixels[((image * in[1] + y) * in[2] + x) * in[3] + at % window[2]] *
               weights[at * window[3] + filter];
    }
    return total;
  };
  std::vector<double> all;
  for (int64_t image = 0; image < in[0]; ++image) {
    for (int64_t top = -padding; top + window[0] <= in[1] + padding; top += stride) {
      for (int64_t left = -padding; left + window[1] <= in[2] + padding; left += stride) {
        for (int64_t filter = 0; filter < window[3]; ++filter)
          all.push_back(response(image, top, left, filter));
      }
    }
  }
  return all;
}

TEST(Convolution, MatchesPlainLoopsInRandomShapes) {
  Generator generator(1, "convolution", device());
  Rng rng(1);
  const auto up_to = [&](int64_t most) { return 1 + rng.integer(most); };
  for (int trial = 0; trial < 40; ++trial) {
    const Shape window{up_to(4), up_to(4), up_to(3), up_to(3)};
    const Tensor filters = generator.normal(window, DType::float64),
                 images = generator.normal({trial % 8 == 0 ? 16 : up_to(2), window[0] + rng.integer(5),
                                            window[1] + rng.integer(5), window[2]},
                                           DType::float64);
    const int64_t stride = up_to(4), padding = rng.integer(3);
    EXPECT_TRUE(
        close(conv2d(images, filters, stride, padding), plain_convolution(images, filters, stride, padding)))
        << images.shape() << window << " by " << stride << " within " << padding;
  }
}

TEST(Convolution, CompiledItStoresNoWindowsAndKeepsItsBits) {
  if (!on_host()) GTEST_SKIP() << "only the CPU fuses them";
  Generator generator(1);
  const Tensor filters = generator.normal({4, 4, 6, 5}), images = generator.normal({16, 22, 22, 6});
  const auto gradients = [](const Tensor& x, const Tensor& w) {
    const Tensors inputs{{"x", x.requires_grad()}, {"w", w.requires_grad()}};
    return grad(sum(square(conv2d(inputs["x"], inputs["w"], 2, 1))), inputs);
  };
  std::ostringstream listing;
  const Tensors compiled = compile(gradients, {.listing = &listing})(images, filters);
  for (const auto& [name, eager] : gradients(images, filters))
    EXPECT_TRUE(same_bits(compiled[name], eager)) << name;
  const std::string plan = listing.str().substr(listing.str().rfind("== after"));
  for (const char* apart : {"= take 968 of 16x288x12 <-", "= scatter_add 968 of 16x288x12 <-"}) {
    EXPECT_NE(listing.str().find(apart), std::string::npos);
    EXPECT_EQ(plan.find(apart), std::string::npos) << plan;
  }
}

TEST(Convolution, RefusesWhatDoesNotFit) {
  const Tensor images = zeros({1, 3, 3, 2});
  EXPECT_TRUE(throws([&] { conv2d(images, zeros({4, 3, 2, 1})); }, {"conv2d", "smaller than a filter"}));
  EXPECT_TRUE(throws([&] { conv2d(images, zeros({3, 3, 1, 2})); }, {"conv2d", "channels"}));
  EXPECT_TRUE(throws([&] { conv2d(images[0], zeros({3, 3, 2, 1})); }, {"[count, height, width, channels]"}));
  EXPECT_TRUE(throws([&] { conv2d(images, zeros({3, 3, 2, 1}), 0); }, {"stride"}));
}

TEST(Bytes, KeepTheirValuesAndAreAddedWithoutWrapping) {
  const Tensor bytes = cast(reals({0, 1, 200, 255}), DType::uint8);
  EXPECT_TRUE(close(take(bytes, integers({3, 2}), 0), {255, 200}));
  EXPECT_TRUE(close(sum(bytes), {456}));
  EXPECT_TRUE(close(max(bytes), {255}));
}

}  // namespace
}  // namespace pullback::test
