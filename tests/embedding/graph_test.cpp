// A policy's graph is input like any other.
#include <array>

#include <pullback/engine/frozen/interpreter.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

FrozenGraph graph_of(const std::string& lines) {
  return FrozenGraph::from_text(lines, [](const std::string&, const Shape& shape) {
    if (shape.count() > 64) fail<InputError>("there is no such tensor");
    return std::vector<float>(shape.count(), 2);
  });
}

std::string repeated(const std::string& line, int count) {
  std::string lines;
  while (count-- > 0) lines += line;
  return lines;
}

TEST(FrozenGraph, RunsWhatItsTextSaysAndWritesItBack) {
  const std::string lines =
      "input : 2\nconstant : 2 3 : w\nmatmul 0 1 : 2 3\nsum 2 : 3 1\nnegative 3\noutput 4\n";
  const Interpreter interpreter(graph_of(lines));
  EXPECT_EQ(interpreter.graph().to_text(), lines);
  std::vector<float> x{1, 2, 3, 4}, y(2), scratch(2 * interpreter.graph().scratch_size());
  EXPECT_TRUE(
      interpreter.run(std::array<const float*, 1>{x.data()}, std::array{y.data()}, 2, scratch.data()));
  EXPECT_EQ(y, (std::vector<float>{-18, -42}));
}

TEST(FrozenGraph, RefusesWhatIsDamagedOrAsksForTooMuch) {
  const std::string huge = "view 0 : 0 4000000 0\n";
  for (const auto& [rest, words] : std::vector<std::pair<std::string, std::string>>{
           {"system 0", "unknown op"},
           {"\n", "unknown op"},
           {"add 0 x", "a word"},
           {"add 0 99999999999999999999", "a word"},
           {"add 0 1", "no such operand"},
           {"add 0 -1", "no such operand"},
           {"output 0\nadd 0 1", "no such operand"},
           {"add 0", "number of operands"},
           {"concatenate : 1", "empty"},
           {"concatenate 0 : 0", "do not fit"},
           {"sum 0 : 3 1", "do not fit"},
           {"matmul 0 0 : 2147483647 2147483647", "do not fit"},
           {"view 0 : 1 4 1", "beyond"},
           {"view 0 : 3 2 -1", "out of range"},
           {"view 0 : 0 2147483647 0 2147483647 0 2147483647 0", "too large"},
           {"input : 2000000000", "too large"},
           {"constant : 2 : w\nconstant : 2 : w", "twice"},
           {"view 0 : 0 2 1\nadd 0 1", "not a constant"},
           {huge + "matmul 1 1 : 2000 2000", "work"},
           {repeated(huge, 100), "work"},
           {repeated(huge, 6) + "output 1\noutput 2\noutput 3\noutput 4\noutput 5\n", "memory"},
           {"concatenate" + repeated(" 0", 40'000) + " : 1", "operands"},
           {repeated("abs 0\n", 1'000'000), "at most"}}) {
    EXPECT_TRUE(throws<InputError>([lines = "input : 4\n" + rest] { graph_of(lines); }, {words}))
        << rest.substr(0, 60);
  }
}

TEST(FrozenGraph, TakesNothingFromBeyondItsOperand) {
  const Interpreter interpreter(graph_of("input : 2\nview 0 : 0 1 1\ntake 0 1 : 2 1\noutput 2"));
  for (const float index : {1.0F, -2.0F, 2.0F, -3.0F, 1e30F}) {
    std::vector<float> x{index, 7}, y(1), scratch(interpreter.graph().scratch_size());
    EXPECT_EQ(interpreter.run(std::array<const float*, 1>{x.data()}, std::array{y.data()}, 1, scratch.data()),
              index == 1 || index == -2);
  }
}

}  // namespace
}  // namespace pullback::test
