#include <set>

#include <pullback/engine/compile.h>
#include <pullback/engine/trace.h>
#include <pullback/tests/autodiff/cases.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

TEST(OpCases, HaveTheirKnownValues) {
  for (const Case& row : op_cases(device()))
    EXPECT_TRUE(close(row.problem.evaluate(), row.expected)) << row.name;
}

TEST(OpCases, MatchFiniteDifferencesToThirdOrder) {
  for (const Case& row : op_cases(device())) {
    Generator generator(1, row.name, device());
    EXPECT_EQ(check_derivatives(row.problem, 3, generator), "") << row.name;
  }
}

TEST(OpCases, CompileToTheirEagerValuesAndDerivatives) {
  for (const Case& row : op_cases(device())) {
    Generator generator(1, row.name, device());
    Problem problem = row.problem;
    for (int order = 0; order <= 3; ++order) {
      if (order > 0) problem = problem.derivative(generator);
      EXPECT_TRUE(matches_eager(compile(problem.function)(problem.inputs), problem.evaluate()))
          << row.name << ", order " << order;
    }
  }
}

std::set<std::string> ops_applied_by(const Problem& problem) {
  Trace trace;
  std::vector<Tensor> placeholders;
  for (const Tensor& input : problem.inputs) placeholders.push_back(trace.argument(input));
  problem.function(placeholders);
  std::set<std::string> names;
  for (const Tensor& traced : trace.finish().nodes) {
    names.insert(name_of(traced.node().op));
    for (const Tensor& input : traced.node().inputs) names.insert(name_of(input.node().op));
  }
  return names;
}

TEST(OpCases, EveryPrimitiveHasARowThatAppliesIt) {
  // These two exist only with a GPU, and tests/cuda covers them.
  std::set<std::string> covered{"transfer", "external"};
  for (const Case& row : op_cases(device())) {
    if (ops_applied_by(row.problem).contains(row.subject())) covered.insert(row.subject());
  }
  for (const char* op : kOpNames)
    EXPECT_TRUE(covered.contains(op)) << "add a row for " << op << " to cases.cpp";
}

TEST(Checker, FindsAWrongDerivativeAtItsOwnOrder) {
  Generator generator(1, "planted", device());
  for (int order = 1; order <= 3; ++order) {
    // The planted term is always 0, and so are its derivatives by the rules, except for one.
    const auto wrong = [=](const std::vector<Tensor>& x) {
      return sin(x[0]) + 1e-2 * pow(x[0] - stop_gradient(x[0]), order);
    };
    const std::string complaint = check_derivatives({wrong, {reals({0.3, 0.7, -1})}}, 3, generator);
    EXPECT_TRUE(complaint.starts_with(text("order ", order, ", input 0"))) << complaint;
  }
}

TEST(Checker, NeverAcceptsNaN) {
  Generator generator(1, "planted", device());
  const auto root = [](const std::vector<Tensor>& x) { return sqrt(x[0]); };
  EXPECT_NE(check_derivatives({root, {reals({-1})}}, 1, generator), "");
}

}  // namespace
}  // namespace pullback::test
