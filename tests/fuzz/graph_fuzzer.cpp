// Reads any text as a policy's graph and as its spaces, and runs and prints whatever is accepted. A reader
// may throw only InputError.
#include <pullback/algos/policy/parts.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/frozen/c_printer.h>
#include <pullback/tests/runs/random_policy.h>

namespace pullback {
namespace {

/// A file's tensors are as large as the file, but these cost a few characters.
std::vector<float> made_up(const std::string&, const Shape& shape) {
  if (shape.count() > 1024) fail<InputError>("there is no such tensor");
  return std::vector<float>(shape.count(), 1);
}

void read_as_graph(const std::string& lines) {
  const Interpreter interpreter(FrozenGraph::from_text(lines, made_up));
  const FrozenGraph& graph = interpreter.graph();
  if (FrozenGraph::from_text(graph.to_text(), made_up).to_text() != graph.to_text()) std::abort();
  print_c(graph, "policy");
  int64_t floats = 0;
  for (const FrozenNode& node : graph.nodes()) floats += node.size;
  if (floats > 20'000) return;  // Larger ones are allowed, but would slow the search.

  constexpr int64_t kRows = 2;
  std::vector<std::vector<float>> blocks;
  std::vector<const float*> inputs;
  std::vector<float*> outputs;
  for (const int64_t size : graph.input_sizes())
    inputs.push_back(blocks.emplace_back(kRows * size, 1).data());
  for (const int64_t size : graph.output_sizes()) outputs.push_back(blocks.emplace_back(kRows * size).data());
  interpreter.run(inputs, outputs, kRows, blocks.emplace_back(kRows * graph.scratch_size()).data());
}

void read_as_spaces(const std::string& json) {
  const std::string written = write_spaces(read_spaces(json, 4096));
  if (write_spaces(read_spaces(written)) != written) std::abort();
}

void prepare(const std::filesystem::path& corpus) {
  if (!is_directory(corpus)) return;
  Generator generator(1);
  int count = 0;
  for (const Policy& policy : test::random_policies(generator)) {
    OutputFile(corpus / text("graph", ++count)).append(policy.parts().graph().to_text());
    const Space& action = policy.action_space();
    OutputFile(corpus / text("spaces", count))
        .append(write_spaces({Dict({{"a", action}, {"b", Box(2)}}), action}));
  }
}

}  // namespace
}  // namespace pullback

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer chooses these
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  pullback::prepare((*arguments)[*count - 1]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string input(reinterpret_cast<const char*>(data), size);
  try {
    input.starts_with('{') ? pullback::read_as_spaces(input) : pullback::read_as_graph(input);
  } catch (const pullback::InputError&) {  // NOLINT(bugprone-empty-catch): refusing is right
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
