// A plan on threads owes the eager run its every bit.
#include <atomic>
#include <cfenv>
#include <thread>

#include <pullback/autodiff/grad.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/custom_op.h>
#include <pullback/engine/profile.h>
#include <pullback/engine/rng.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/nn/mlp.h>
#include <pullback/tests/engine/random_program.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Results = std::vector<Tensor>;

class ThreadedPlans : public testing::Test {
 protected:
  Tensor normal(const Shape& shape, DType dtype = DType::float32) { return generator_.normal(shape, dtype); }

  /// Compares `f` on several pools with its eager run, and returns the listing for the last pool.
  static std::string expect_same_bits(const std::function<Results(const Tensor&)>& f, const Tensor& x,
                                      std::initializer_list<int> sizes = {2, 3, 16}) {
    const Results eager = f(x.requires_grad());
    std::ostringstream listing;
    for (const int size : sizes) {
      ThreadPool pool(size);
      const UseThreads shared(&pool);
      listing.str("");
      auto compiled = compile(f, {.listing = &listing});
      // Other values go through its memory, so that reading too early cannot find the right ones.
      for (const bool is_decoy : {true, false, true, false}) {
        const Results results = compiled(is_decoy ? -x : x);
        for (size_t i = 0; i < eager.size() && !is_decoy; ++i)
          EXPECT_TRUE(same_bits(results[i], eager[i])) << "result " << i << " on " << size << " threads";
      }
      EXPECT_NE(listing.str().find("(part 2 of"), std::string::npos) << "on " << size << " threads";
    }
    return listing.str().substr(listing.str().find("== after parts"));
  }

  Generator generator_{1, "plans", device()};
};

TEST_F(ThreadedPlans, AConvolutionsGradientsMatchEager) {
  const Tensor filters = normal({4, 4, 8, 32});
  expect_same_bits(
      [&](const Tensor& images) {
        const Tensors inputs{{"x", images.requires_grad()}, {"w", filters.requires_grad()}};
        const Tensors found = grad(sum(square(conv2d(inputs["x"], inputs["w"], 2))), inputs);
        return Results{found["x"], found["w"]};
      },
      normal({32, 20, 20, 8}));
}

TEST_F(ThreadedPlans, RandomProgramsMatchEager) {
  constexpr uint64_t kCount = 24;
  const std::vector<std::string> passes = pass_names();
  const uint64_t first = GTEST_FLAG_GET(shuffle) ? 1000 * testing::UnitTest::GetInstance()->random_seed() : 0;
  uint64_t shared_plans = 0;
  for (uint64_t seed = first; seed < first + kCount; ++seed) {
    SCOPED_TRACE(text("seed ", seed));
    const RandomProgram program(seed, RandomProgram::Kind::large);
    RandomProgram::State plain = program.initial_state(), state = program.initial_state();
    ThreadPool pool(std::array{2, 3, 4, 16}[seed % 4]);
    const UseThreads shared(&pool);
    auto compiled = compile(
        [&](const Results& arguments) { return program(arguments, state); },
        {.skip = seed % 3 == 0 ? std::vector{passes[seed / 3 % passes.size()]} : std::vector<std::string>{}});
    const auto compare = [&](int call) {
      Results arguments = program.arguments(call);
      const Results results = compiled(arguments);
      for (Tensor& argument : arguments) argument = argument.requires_grad();
      const Results eager = program(arguments, plain);
      for (size_t i = 0; i < eager.size(); ++i) EXPECT_TRUE(same_bits(results[i], eager[i])) << i;
      for (size_t i = 0; i < state.variables.size(); ++i)
        EXPECT_TRUE(same_bits(state.variables[i], plain.variables[i])) << i;
    };
    // A profile times its first three runs in order, and shares the rest.
    shared_plans += profile([&] { compare(0); }).plans.at(0).threads > 1 ? 1 : 0;
    for (int call = 1; call < 5; ++call) compare(call);
  }
  EXPECT_GT(shared_plans, kCount / 4);
}

TEST_F(ThreadedPlans, NetworksOfAwkwardSizesMatchEagerInEitherPrecision) {
  Rng rng(1);
  for (int trial = 0; trial < 6; ++trial) {
    const int64_t rows = trial == 0 ? 1601 : 100 + rng.integer(200), inputs = 1 + rng.integer(80);
    const Mlp network("net", inputs, {130 + rng.integer(140), 130 + rng.integer(trial == 0 ? 9 : 140)},
                      1 + rng.integer(20), trial % 2 == 0 ? Activation::tanh : Activation::relu,
                      trial % 3 == 1 ? Precision::bfloat16 : Precision::float32);
    const Variables weights = parameters(network.init(generator_));
    const auto gradients = [&](const Tensor& x) {
      const Tensor loss = mean(square(network(weights, x)));
      Results results{loss};
      for (const auto& [name, gradient] : grad(loss, weights)) results.push_back(gradient);
      return results;
    };
    SCOPED_TRACE(trial);
    expect_same_bits(gradients, normal({rows, inputs}), {2, trial % 2 == 0 ? 5 : 16});
  }
}

TEST_F(ThreadedPlans, ProductsAreCutIntoTilesOrMatrices) {
  const Tensor wide = normal({150, 1030}), stack = normal({5, 70, 90}), bias = normal({90});
  const auto by_columns = [&](const Tensor& x) { return Results{relu(matmul(x, wide))}; };
  EXPECT_NE(expect_same_bits(by_columns, normal({31, 150}), {2}).find("gemm 31x512x150"), std::string::npos);
  expect_same_bits([&](const Tensor& x) { return Results{matmul(x, wide, {.b = true})}; },
                   normal({67, 1030}));
  expect_same_bits([&](const Tensor& x) { return Results{matmul(x, wide, {.a = true})}; }, normal({150, 75}));
  expect_same_bits([&](const Tensor& x) { return Results{tanh(matmul(x, stack) + bias)}; },
                   normal({5, 260, 70}));
}

TEST_F(ThreadedPlans, MapsSumsAndGathersAreCutToo) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensor order = generator_.permutation(1203), row = normal({1, 211}, dtype);
    const auto f = [&](const Tensor& x) {
      const Tensor y = concatenate({take(x, order, 0) * row, slice(x, 1, 3, 60)}, 1);
      return Results{sum(y), max(y), sum(y, 0), max(y, 1), transpose(y), sum(cast(y > 0, DType::int64))};
    };
    const std::string listing = expect_same_bits(f, normal({1203, 211}, dtype));
    for (const char* whole : {"take 1203", "concatenate 1203", "map 322404", "1x322404x1", "1x1203x268"})
      EXPECT_EQ(listing.find(whole), std::string::npos) << whole;
  }
}

TEST_F(ThreadedPlans, AFailedCheckOrIndexCommitsNothingButTheRowsBeforeIt) {
  ThreadPool pool(4);
  const UseThreads shared(&pool);
  const Tensor w = normal({200, 200}), x = normal({200, 200}), start = normal({200, 200});
  const Variable total(start, "total"), rows(zeros({4, 200}, DType::float32, device()), "rows");
  auto update = compile([&](const Tensor& y, const Tensor& scale, const Tensor& index) {
    rows.write_rows(integers({1}), slice(matmul(matmul(y, w), w), 0, 0, 1));
    check_finite(sum(matmul(y, y)) / scale, "the quotient");
    Tensor picked = take(matmul(w, y), index, 0);
    total.assign(total + 1);  // It needs nothing else, and so is ready at once.
    return picked;
  });
  const Tensor one = tensor(1.0F, device());
  for (int run = 1; run <= 10; ++run) {
    const Tensor y = x * run;
    EXPECT_TRUE(throws<NonFiniteError>([&] { update(y, 0 * one, integers({200})); }, {"the quotient"}));
    EXPECT_TRUE(same_bits(rows.read()[1], matmul(matmul(y, w), w)[0]));
    EXPECT_TRUE(throws([&] { update(y, one, integers({200})); }, {"take", "out of range"}));
    EXPECT_TRUE(same_bits(total, start));
  }
  update(x, one, integers({199}));
  EXPECT_TRUE(same_bits(total, start + 1));
}

TEST_F(ThreadedPlans, AUsersKernelsRunOneAtATimeAndMayThrow) {
  std::atomic<int> inside = 0, overlaps = 0;
  const CustomOp copy({.name = "copy",
                       .forward =
                           [&](const auto& call) {
                             overlaps += ++inside - 1;
                             std::this_thread::sleep_for(std::chrono::microseconds(200));
                             std::ranges::copy(call.input(0), call.output().begin());
                             --inside;
                             if (call.input(0)[0] < 0) fail("it is negative");
                           },
                       .vjp = [](const auto&, const Tensor&, const Tensor& g) { return Results{g}; }});
  ThreadPool pool(4);
  const UseThreads shared(&pool);
  auto branches = compile([&](const Tensor& x) {
    Results results;
    for (int i = 1; i <= 4; ++i) results.push_back(matmul(copy({x * i}), x));
    return results;
  });
  const Tensor x = abs(normal({200, 200}));
  for (int run = 0; run < 5; ++run) {
    EXPECT_TRUE(throws([&] { branches(-x); }, {"it is negative"}));
    EXPECT_TRUE(same_bits(branches(x)[3], matmul(x * 4, x)));
  }
  EXPECT_EQ(overlaps, 0);
}

TEST_F(ThreadedPlans, MoreThreadsNeedNoNewTraceAndFewerWillDo) {
  int traces = 0;
  const Tensor x = normal({256, 256}), expected = matmul(x, x);
  auto product = compile([&](const Tensor& y) { return ++traces, matmul(y, y); });
  const auto [plans] = profile([&] {
    for (const int size : {1, 4, 2, 1, 4, 4}) {
      ThreadPool pool(size);
      const UseThreads shared(&pool);
      EXPECT_TRUE(same_bits(product(x), expected));
    }
  });
  EXPECT_EQ(traces, 1);
  ASSERT_EQ(plans.size(), 2);
  EXPECT_EQ(plans[0].threads * plans[1].threads, 4);
}

TEST_F(ThreadedPlans, ASmallPlanStaysWithItsCaller) {
  ThreadPool pool(4);
  const UseThreads shared(&pool);
  const auto [plans] = profile([&] {
    compile([](const Tensor& y) { return tanh(matmul(y, y)); })(normal({64, 64}));
  });
  EXPECT_EQ(plans.at(0).threads, 1);
  EXPECT_EQ(plans[0].serial_seconds, plans[0].work_seconds);
}

TEST_F(ThreadedPlans, HelpersRoundAsTheirCallerDoes) {
  ThreadPool pool(3);
  const UseThreads shared(&pool);
  const Tensor x = normal({300, 300});
  auto product = compile([](const Tensor& y) { return matmul(y, y); });
  product(x);  // The helpers start with the usual rounding.
  std::fesetround(FE_UPWARD);
  const Tensor expected = matmul(x, x);
  for (int run = 0; run < 10; ++run) EXPECT_TRUE(same_bits(product(x), expected));
  std::fesetround(FE_TONEAREST);
}

}  // namespace
}  // namespace pullback::test
