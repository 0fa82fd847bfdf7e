// Each pass is judged by its listing, and its result by the eager one.
#include <set>

#include <pullback/autodiff/grad.h>
#include <pullback/engine/backend/backend.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/compile/passes.h>
#include <pullback/engine/generator.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

class Passes : public testing::Test {
 protected:
  Tensor normal(const Shape& shape) { return generator_.normal(shape); }

  /// Compiles and calls `f`, and keeps the listing.
  void run(const std::function<std::vector<Tensor>(const Tensor&)>& f, const Tensor& x,
           std::vector<std::string> skip = {}) {
    listing_.str("");
    results_ = compile(f, {.skip = std::move(skip), .listing = &listing_})(x);
  }
  void run_and_compare(const std::function<std::vector<Tensor>(const Tensor&)>& f, const Tensor& x) {
    run(f, x);
    const std::vector<Tensor> eager = f(x.requires_grad());
    for (size_t i = 0; i < eager.size(); ++i) EXPECT_TRUE(matches_eager(results_[i], eager[i])) << i;
  }

  /// The listing under one heading.
  std::string section(const std::string& heading) const {
    const std::string all = listing_.str();
    const size_t begin = all.find('\n', all.find(heading + '\n'));
    return all.substr(begin, all.find("== ", begin) - begin);
  }
  int count(const std::string& heading, const std::string& word) const {
    const std::string lines = section(heading);
    int found = 0;
    for (size_t at = lines.find(word); at != std::string::npos; at = lines.find(word, at + 1)) ++found;
    return found;
  }
  /// How many different places in the arena a finished plan uses.
  size_t arena_places() const {
    std::istringstream words(section("memory_plan"));
    std::set<std::string> places;
    for (std::string word; words >> word;) {
      if (const size_t at = word.find('@'); at != std::string::npos) places.insert(word.substr(at));
    }
    return places.size();
  }

  Generator generator_{1, "passes", device()};
  std::ostringstream listing_;
  std::vector<Tensor> results_;
};

TEST_F(Passes, DeadCodeGoesButChecksStay) {
  run_and_compare(
      [](const Tensor& x) {
        exp(sin(x));
        check_finite(cos(x), "the cosine");
        return std::vector{-x};
      },
      normal({4}));
  EXPECT_EQ(count("traced", "sin"), 1);
  EXPECT_EQ(count("dead_code", "sin") + count("dead_code", "exp"), 0);
  EXPECT_EQ(count("memory_plan", "check_finite"), 1);
}

TEST_F(Passes, CommonSubexpressionsAreSharedAndLookalikesAreNot) {
  run_and_compare(
      [](const Tensor& x) { return std::vector{exp(sin(x)), exp(sin(x)), x * 0.0, x * -0.0, x[0], x[1]}; },
      normal({2, 3}));
  EXPECT_EQ(count("dead_code", "exp"), 2);
  EXPECT_EQ(count("common_subexpressions", "exp"), 1);
  EXPECT_EQ(count("common_subexpressions", "multiply"), 2);
}

TEST_F(Passes, ALayerAndItsBackwardPassFoldIntoProducts) {
  const Tensor w = normal({20, 5}), b = normal({20}), v = normal({20, 3});
  for (const std::string activation : {"tanh", "relu"}) {
    run_and_compare(
        [&](const Tensor& x) {
          const Tensor sums = matmul(x, transpose(w)) + b;
          const Tensor y = matmul(activation == "tanh" ? tanh(sums) : relu(sums), v);
          return std::vector{grad(sum(y * y), x)};
        },
        normal({7, 5}));
    EXPECT_EQ(count("gemm_folding", "+row " + activation), 1) << listing_.str();
    EXPECT_EQ(count("gemm_folding", activation + "_slope"), 1) << listing_.str();
  }
}

TEST_F(Passes, TransposesBecomeFlags) {
  run_and_compare(
      [](const Tensor& x) {
        return std::vector{matmul(transpose(x), x), matmul(x, transpose(x))};
      },
      normal({5, 17}));
  EXPECT_EQ(count("gemm_folding", "map"), 0);
  EXPECT_EQ(count("gemm_folding", " TN") + count("gemm_folding", " NT"), 2);
}

TEST_F(Passes, ATransposeIsNotFoldedWhereThatWouldReorderTheSums) {
  const Tensor column = normal({100, 1});
  run_and_compare([&](const Tensor& x) { return std::vector{matmul(transpose(x), column)}; },
                  normal({100, 9}));
}

TEST_F(Passes, AProductThatIsNeededTwiceIsComputedOnce) {
  run_and_compare(
      [](const Tensor& x) {
        const Tensor product = matmul(x, x);
        return std::vector{tanh(product), product};
      },
      normal({4, 4}));
  EXPECT_EQ(count("gemm_folding", "gemm"), 1);
}

TEST_F(Passes, ALargeCheapValueIsWorkedOutAgainAndNotStored) {
  const Tensor w = normal({64, 64}) / 8;
  const auto f = [&](const Tensor& x) {
    const Tensor y = tanh(x), slope = 1 - y * y, dear = exp(y);
    return std::vector{matmul(sin(x) * slope * dear, w) * dear * slope + y};
  };
  run_and_compare(f, normal({60, 64}));
  EXPECT_EQ(count("elementwise_fusion", "subtract"), 1);
  run_and_compare(f, normal({600, 64}));
  EXPECT_EQ(count("elementwise_fusion", "subtract"), 2);  // The slope, on each side of the product
  EXPECT_EQ(count("elementwise_fusion", "exp "), 1);
}

TEST_F(Passes, NothingIsWorkedOutAgainFromAVariableOrIfItIsStoredAnyway) {
  const Tensor w = normal({64, 64}) / 8;
  const Variable kept(normal({600, 64}));
  run(
      [&](const Tensor& x) {
        const Tensor y = tanh(x), operand = 1 - y, earlier = 2 - kept.read();
        kept.assign(kept.read() + y);
        return std::vector{matmul(earlier * y, w) * earlier + matmul(operand, w) * operand};
      },
      normal({600, 64}));
  EXPECT_EQ(count("recompute", "subtract"), 2);
}

TEST_F(Passes, AChainBecomesOneMapAndALongOneAFew) {
  for (const int links : {5, 3 * kernels::Map::kMaxTerms}) {
    run_and_compare(
        [&](const Tensor& x) {
          Tensor y = x;
          for (int i = 0; i < links; ++i) y = sin(y);
          return std::vector{y};
        },
        normal({9}));
    EXPECT_EQ(count("traced", "map"), links);
    EXPECT_EQ(count("elementwise_fusion", "map"), links == 5 ? 1 : 4);
  }
}

TEST_F(Passes, TallLayersAndTheirGradientsRunInRowBlocks) {
  if (!on_host()) GTEST_SKIP() << "row blocks are for the host";
  const Variables w =
      parameters({{"in", normal({64, 64}) / 8}, {"bias", normal({64})}, {"out", normal({64, 1})}});
  run_and_compare(
      [&](const Tensor& x) {
        const Tensor loss = mean(square(matmul(tanh(matmul(x, w["in"]) + w["bias"]), w["out"])));
        const Tensors gradients = grad(loss, w);
        return std::vector{loss, gradients["in"], gradients["bias"], gradients["out"]};
      },
      normal({10 * 96 + 1, 64}));
  EXPECT_EQ(count("row_blocks", "gemm 961x"), 0);
  EXPECT_EQ(count("row_blocks", "gemm 96x64x64 NN +row tanh"), 10);
  EXPECT_EQ(count("row_blocks", "gemm 64x64x96 TN resume"), 9);
}

TEST_F(Passes, ASecondOrderGradientRunsWhollyInRowBlocks) {
  if (!on_host()) GTEST_SKIP() << "row blocks are for the host";
  const Variables w = parameters({{"in", normal({64, 64}) / 8},
                                  {"bias", normal({64})},
                                  {"hidden", normal({64, 64}) / 8},
                                  {"out", normal({64, 2})}});
  const auto loss = [](const Tensors& v, const Tensor& x) {
    return mean(square(matmul(tanh(matmul(relu(matmul(x, v["in"]) + v["bias"]), v["hidden"])), v["out"])));
  };
  run_and_compare(
      [&](const Tensor& x) {
        const Tensors start = w, slopes = grad(loss(start, x), start);
        const Tensors moved =
            start.map([&](const std::string& name, const Tensor& v) { return v - 0.1 * slopes[name]; });
        const Tensors gradients = grad(loss(moved, x), start);
        return std::vector{gradients["in"], gradients["bias"], gradients["hidden"], gradients["out"]};
      },
      normal({600, 64}));
  EXPECT_EQ(count("row_blocks", "gemm 600x"), 0) << section("row_blocks");
  EXPECT_EQ(count("row_blocks", "x600 TN"), 0);
  EXPECT_EQ(count("gemm_folding", "t0 = in0[600 by 0][64 by 1]; store"), 0)
      << "a bias was broadcast in memory";
}

TEST_F(Passes, ValuesTakeTurnsInTheArena) {
  run_and_compare(
      [](const Tensor& x) {
        Tensor y = x;
        for (int i = 0; i < 10; ++i) y = tanh(matmul(y, x));
        return std::vector{y};
      },
      normal({4, 4}));
  EXPECT_EQ(count("memory_plan", "gemm"), 10);
  EXPECT_EQ(arena_places(), on_host() ? 2 : 0);  // A GPU fuses them first.
}

TEST_F(Passes, LargeValuesTakeTurnsOnEveryDevice) {
  constexpr int64_t kCount = 1 << 22, kBytes = 4 * kCount;
  compiler::Program program;
  program.device = device();
  int value = program.add_value({DType::float32, kCount, compiler::Home::argument});
  for (int i = 0; i < 100; ++i) value = program.add_copy(value);
  compiler::plan_memory(program);
  compiler::finish_memory(program);
  EXPECT_EQ(program.arena_bytes, 2 * kBytes + (on_host() ? 0 : 64 << 20));
}

TEST_F(Passes, AnUpdateIsWrittenInPlace) {
  const Variable w(normal({8}), "w");
  run(
      [&](const Tensor& x) {
        w.assign(0.5 * w + x);
        return std::vector<Tensor>{};
      },
      normal({8}));
  EXPECT_EQ(count("memory_plan", "map"), 1);
  EXPECT_EQ(arena_places(), 0);
}

TEST_F(Passes, AnUpdateLeavesACopyOfTheOldValueAlone) {
  const Variable row(reals({1, 2}, {1, 2}));
  run(
      [&](const Tensor& x) {
        const Tensor column = transpose(row);
        row.assign(reshape(column + x, {1, 2}));
        return std::vector{column};
      },
      reals({10}));
  EXPECT_TRUE(close(results_[0], {1, 2}));
  EXPECT_TRUE(close(row, {11, 12}));
}

TEST_F(Passes, ASumOverRowBlocksDoesNotOverwriteTheWeightsThatTheyRead) {
  const Variable w(normal({64, 64}) / 8);
  const Tensor rows = normal({600, 64});
  const auto updated = [&](const Tensor& x) { return matmul(x, tanh(matmul(x, w)), {.a = true}); };
  const Tensor expected = updated(rows);
  run(
      [&](const Tensor& x) {
        w.assign(updated(x));
        return std::vector<Tensor>{};
      },
      rows);
  EXPECT_TRUE(matches_eager(w, expected));
}

TEST_F(Passes, RowsAreWrittenInPlaceEvenBeforeACheck) {
  const Variable store(zeros({100, 2}, DType::float64, device()), "store");
  run(
      [&](const Tensor& x) {
        const Tensor earlier = store.read_rows(integers({7}));
        store.write_rows(integers({7}), x);
        store.write_rows(integers({8}), x + 1);
        check_finite(x, "x");
        return std::vector{earlier, store.read_rows(integers({7, 8}))};
      },
      reals({1, 2}, {1, 2}));
  EXPECT_EQ(count("memory_plan", ":store = put"), 2) << listing_.str();
  EXPECT_EQ(count("memory_plan", "map 200"), 0);
  EXPECT_TRUE(close(results_[0], {0, 0}));
  EXPECT_TRUE(close(results_[1], {1, 2, 2, 3}));
}

TEST_F(Passes, ASkippedPassDoesNotRunAndAMisspeltOneIsNamed) {
  const auto f = [](const Tensor& x) { return std::vector{sin(cos(x))}; };
  run(f, normal({3}), {"elementwise_fusion"});
  EXPECT_EQ(count("memory_plan", "map"), 2);
  EXPECT_TRUE(throws<InputError>([&] { run(f, normal({3}), {"deadcode"}); }, {"'deadcode'", "'dead_code'"}));
}

}  // namespace
}  // namespace pullback::test
