// A longer search: --gtest_filter='RandomPrograms.*' --gtest_shuffle --gtest_repeat=100 draws new programs on
// each repeat.
#include <set>

#include <pullback/autodiff/gradcheck.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/support/names.h>
#include <pullback/tests/engine/random_program.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

constexpr int kCalls = 3;

uint64_t first_seed() {
  return GTEST_FLAG_GET(shuffle) ? uint64_t{1000} * testing::UnitTest::GetInstance()->random_seed() : 0;
}

/// The results and then the variables, after each of several calls.
template <class F>
std::vector<Tensor> transcript(const RandomProgram& program, const RandomProgram::State& state, F& function) {
  std::vector<Tensor> seen;
  for (int call = 0; call < kCalls; ++call) {
    for (const Tensor& result : function(program.arguments(call))) seen.push_back(stop_gradient(result));
    for (const Variable& variable : state.variables) seen.push_back(variable);
    seen.push_back(state.generator.state());
  }
  return seen;
}

std::vector<Tensor> run_eagerly(const RandomProgram& program) {
  RandomProgram::State state = program.initial_state();
  const auto function = [&](std::vector<Tensor> arguments) {
    for (Tensor& argument : arguments) argument = argument.requires_grad();
    return program(arguments, state);
  };
  return transcript(program, state, function);
}

testing::AssertionResult compiles_to(const std::vector<Tensor>& eager, const RandomProgram& program,
                                     const CompileOptions& options) {
  RandomProgram::State state = program.initial_state();
  auto function =
      compile([&](const std::vector<Tensor>& arguments) { return program(arguments, state); }, options);
  const std::vector<Tensor> compiled = transcript(program, state, function);
  for (size_t i = 0; i < eager.size(); ++i) {
    if (auto verdict = matches_eager(compiled.at(i), eager[i]); !verdict) {
      return verdict << ", in tensor " << i << " of " << eager.size() << ", skipping [" << join(options.skip)
                     << ']';
    }
  }
  return testing::AssertionSuccess();
}

/// NaN matches NaN, so a program that is full of them would prove little.
bool is_free_of_nan(const std::vector<Tensor>& tensors) {
  return std::ranges::all_of(
      tensors, [](const Tensor& x) { return sum(x != x).item() == 0; });  // NOLINT(misc-redundant-expression)
}

TEST(RandomPrograms, SmallOnesMatchEagerWithAllPassesNoneAndEachLeftOut) {
  const uint64_t count = on_host() ? 300 : 12;
  const std::vector<std::string> passes = pass_names();
  uint64_t telling = 0;
  for (uint64_t seed = first_seed(); seed < first_seed() + count; ++seed) {
    SCOPED_TRACE(text("seed ", seed));
    const RandomProgram program(seed, RandomProgram::Kind::small);
    const std::vector<Tensor> eager = run_eagerly(program);
    telling += is_free_of_nan(eager) ? 1 : 0;
    ASSERT_TRUE(compiles_to(eager, program, {}));
    ASSERT_TRUE(compiles_to(eager, program, {.skip = {passes[seed % passes.size()]}}));
    if (seed % 4 != 0) continue;
    ASSERT_TRUE(compiles_to(eager, program, {.skip = passes}));
  }
  EXPECT_GT(telling, count * 9 / 10);
}

TEST(RandomPrograms, TallOnesMatchEagerInRowBlocks) {
  const uint64_t count = on_host() ? 30 : 6;
  const std::vector<std::string> passes = pass_names();
  uint64_t blocked = 0;
  for (uint64_t seed = first_seed(); seed < first_seed() + count; ++seed) {
    SCOPED_TRACE(text("seed ", seed));
    const RandomProgram program(seed, RandomProgram::Kind::tall);
    const std::vector<Tensor> eager = run_eagerly(program);
    std::ostringstream listing;
    ASSERT_TRUE(compiles_to(eager, program, {.listing = &listing}));
    ASSERT_TRUE(compiles_to(eager, program, {.skip = {passes[seed % passes.size()]}}));
    const bool has_blocks = listing.str().find("gemm 96x") != std::string::npos ||
                            listing.str().find("gemm 192x") != std::string::npos ||
                            listing.str().find("= fused") != std::string::npos;
    blocked += has_blocks && is_free_of_nan(eager) ? 1 : 0;
  }
  EXPECT_GT(blocked, count / 4);
}

void add_history(const Tensor& y, std::set<std::string>& names) {
  std::set<const Node*> seen;
  for (std::vector<const Node*> pending{&y.node()}; !pending.empty();) {
    const Node* node = pending.back();
    pending.pop_back();
    if (!node->tracked || !seen.insert(node).second) continue;
    names.insert(node->name());
    for (const Tensor& input : node->inputs) pending.push_back(&input.node());
  }
}

/// Returns the names of the ops whose derivatives the programs applied.
std::set<std::string> expect_right_to_third_order(uint64_t first, uint64_t count) {
  std::set<std::string> differentiated;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const RandomProgram program(seed, RandomProgram::Kind::pure);
    RandomProgram::State state = program.initial_state();
    const auto function = [&](const std::vector<Tensor>& arguments) {
      std::vector parts{arguments[2][0]};  // The program's own results may happen to read no argument.
      for (const Tensor& result : program(arguments, state))
        parts.push_back(reshape(cast(result, DType::float64), {-1}));
      return concatenate(parts, 0);
    };
    std::vector<Tensor> arguments = program.arguments(0);
    const Gradcheck result = gradcheck(function, arguments, {.order = 3, .compiled = true, .seed = seed});
    EXPECT_TRUE(result.passed()) << "seed " << seed << ": " << result;

    for (Tensor& argument : arguments) argument = argument.requires_grad();
    add_history(function(arguments), differentiated);
  }
  return differentiated;
}

TEST(RandomPrograms, PureOnesMatchDifferencesToThirdOrderEagerAndCompiled) {
  expect_right_to_third_order(first_seed(), on_host() ? 3 : 2);
}

TEST(AtLength, RandomProgramsOverEveryDifferentiableOpMatchDifferences) {
  std::set<std::string> covered = expect_right_to_third_order(first_seed(), 100);
  // These have no derivative, except that transfers and users' ops have tests of their own.
  covered.insert({"less", "less_equal", "equal", "leaf", "full", "stop_gradient", "put", "uniform",
                  "permutation", "check_finite", "transfer", "external"});
  for (const char* op : kOpNames) EXPECT_TRUE(covered.contains(op)) << op;
}

}  // namespace
}  // namespace pullback::test
