// A line is "op operands : attributes", and a constant's ends in " : name".
#include <algorithm>
#include <set>

#include <pullback/engine/frozen/graph.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

constexpr std::string_view kKindNames[] = {"input", "output",      "constant",    "where",
                                           "view",  "concatenate", "matmul",      "sum",
                                           "max",   "take",        "check_finite"};
static_assert(std::size(kKindNames) == static_cast<size_t>(FrozenNode::Kind::elementwise));

FrozenNode node_named(std::string_view name) {
  if (const auto* kind = std::ranges::find(kKindNames, name); kind != std::end(kKindNames))
    return {static_cast<FrozenNode::Kind>(kind - kKindNames)};
  const auto* op = std::ranges::find(kernels::kElementOps, name, &kernels::ElementOpInfo::name);
  if (op == std::end(kernels::kElementOps))
    fail<InputError>("the graph has the unknown op '", name.substr(0, 40), '\'');
  return {.kind = FrozenNode::Kind::elementwise,
          .op = static_cast<kernels::ElementOp>(op - kernels::kElementOps)};
}

/// Takes them up to a colon or the end of the line.
std::vector<int64_t> read_numbers(std::istream& line) {
  std::vector<int64_t> numbers;
  for (int64_t number = 0; !(line >> std::ws).eof() && line.peek() != ':'; numbers.push_back(number)) {
    if (!(line >> number)) fail<InputError>("the graph has a word where a number belongs");
  }
  line.ignore();
  return numbers;
}

}  // namespace

std::string FrozenGraph::to_text() const {
  std::string lines;
  for (const FrozenNode& node : nodes_) {
    lines += node.kind == FrozenNode::Kind::elementwise ? info(node.op).name
                                                        : kKindNames[static_cast<int>(node.kind)];
    for (const int64_t operand : node.operands) lines += ' ' + std::to_string(operand);
    if (!node.attributes.empty() || !node.name.empty()) lines += " :";
    for (const int64_t attribute : node.attributes) lines += ' ' + std::to_string(attribute);
    lines += (node.name.empty() ? "" : " : " + node.name) + '\n';
  }
  return lines;
}

FrozenGraph FrozenGraph::from_text(const std::string& lines, const FindConstant& find_constant) {
  std::vector<FrozenNode> nodes;
  std::set<std::string> names;
  std::istringstream in(lines);
  for (std::string words, op; nodes.size() <= kMostNodes && std::getline(in, words); op.clear()) {
    std::istringstream line(words);
    line.imbue(std::locale::classic());
    line >> op;
    FrozenNode& node = nodes.emplace_back(node_named(op));
    node.operands = read_numbers(line);
    node.attributes = read_numbers(line);
    if (node.kind != FrozenNode::Kind::constant) continue;
    std::getline(line.ignore(), node.name);
    // Or one stored tensor could fill any amount of memory.
    if (!names.insert(node.name).second) fail<InputError>("the graph names a constant twice");
    node.values = find_constant(node.name, Shape(node.attributes));
  }
  return FrozenGraph(std::move(nodes));
}

}  // namespace pullback
