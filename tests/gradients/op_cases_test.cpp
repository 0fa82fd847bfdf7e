#include <set>

#include <pullback/cli/op_cases.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/graph/trace.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

TEST(OpCases, HaveTheirKnownValuesEagerAndCompiled) {
  for (const OpCase& row : op_cases(device())) {
    std::vector<Tensor> tracked;
    for (const Tensor& x : row.inputs) tracked.push_back(is_float(x.dtype()) ? x.requires_grad() : x);
    const Tensor eager = row.function(tracked);
    EXPECT_TRUE(close(eager, row.expected)) << row.name;
    EXPECT_TRUE(matches_eager(compile(row.function)(row.inputs), eager)) << row.name;
  }
}

TEST(OpCases, MatchFiniteDifferencesToThirdOrderEagerAndCompiled) {
  for (const auto& [name, result] : gradcheck_ops(3, device())) {
    EXPECT_TRUE(result.passed() && result.kinks.empty()) << name << ": " << result;
    // On the CPU, compiling changes no bit.
    EXPECT_TRUE(!on_host() || result.compiled_error.value_or(0) == 0) << name;
  }
}

std::set<std::string> ops_applied_by(const OpCase& row) {
  Trace trace;
  std::vector<Tensor> placeholders;
  for (const Tensor& input : row.inputs) placeholders.push_back(trace.argument(input));
  row.function(placeholders);
  std::set<std::string> names;
  for (const Tensor& traced : trace.finish().nodes) {
    names.insert(name_of(traced.node().op));
    for (const Tensor& input : traced.node().inputs) names.insert(name_of(input.node().op));
  }
  return names;
}

TEST(OpCases, EveryPrimitiveHasARowThatAppliesIt) {
  // The first needs two devices, and the second is whatever kernel it is given. Both have tests of their own.
  std::set<std::string> covered{"transfer", "external"};
  for (const OpCase& row : op_cases(device())) {
    if (ops_applied_by(row).contains(row.subject())) covered.insert(row.subject());
  }
  for (const char* op : kOpNames)
    EXPECT_TRUE(covered.contains(op)) << "add a row for " << op << " to op_cases.cpp";
}

}  // namespace
}  // namespace pullback::test
