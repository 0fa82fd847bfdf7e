#include <algorithm>
#include <array>
#include <map>

#include <pullback/engine/frozen/graph.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

using Kind = FrozenNode::Kind;

void require(bool holds, const char* fault) {
  if (!holds) fail<InputError>(fault);
}

/// Works out a node's size, as a double so that no product overflows.
class SizeRule {
 public:
  SizeRule(const FrozenNode& node, std::span<const FrozenNode> earlier) : node_(node), earlier_(earlier) {
    for (const int64_t operand : node.operands)
      require(operand >= 0 && operand < std::ssize(earlier) && earlier[operand].size > 0,
              "has no such operand");
    for (const int64_t attribute : node.attributes)
      require(attribute >= 0 && attribute <= INT32_MAX, "has an attribute out of range");
  }

  double size() const {
    switch (node_.kind) {
      case Kind::input: return expect(0, 1), real(attribute(0));
      case Kind::output:
      case Kind::check_finite: return expect(1, 0), 0;
      case Kind::constant: return expect(0, node_.attributes.size()), real(std::ssize(node_.values));
      case Kind::where: return of_elementwise(3);
      case Kind::elementwise: return of_elementwise(info(node_.op).arity);
      case Kind::view: return of_view();
      case Kind::concatenate: return of_concatenate();
      case Kind::matmul: return of_matmul();
      case Kind::sum:
      case Kind::max: return expect(1, 2), without_axis();
      case Kind::take: return expect(2, 2), without_axis() * real(operand(1));
    }
    return 0;
  }

  /// Roughly the multiply-adds of one row.
  double work() const {
    double all = size() * (node_.kind == Kind::matmul ? real(attribute(0)) : 1);
    for (size_t i = 0; i < node_.operands.size(); ++i) all += real(operand(i));
    return all;
  }

 private:
  static double real(int64_t count) { return static_cast<double>(count); }
  int64_t operand(size_t i) const { return earlier_[node_.operands[i]].size; }
  int64_t attribute(size_t i) const { return node_.attributes[i]; }
  static int64_t quotient(int64_t whole, int64_t part) {
    require(part > 0 && whole % part == 0, "has sizes that do not fit");
    return whole / part;
  }
  void expect(size_t operands, size_t attributes) const {
    require(node_.operands.size() == operands && node_.attributes.size() == attributes,
            "has the wrong number of operands or attributes");
  }

  double of_elementwise(size_t arity) const {
    expect(arity, 0);
    int64_t size = 0;
    for (size_t i = 0; i < arity; ++i) size = std::max(size, operand(i));
    for (size_t i = 0; i < arity; ++i) {
      require(quotient(size, operand(i)) == 1 || earlier_[node_.operands[i]].kind == Kind::constant,
              "repeats an operand that is not a constant");
    }
    return real(size);
  }

  double of_view() const {
    const size_t axes = std::clamp<size_t>(node_.attributes.size() / 2, 1, Shape::kMaxRank);
    expect(1, 1 + 2 * axes);
    double size = 1, last = real(attribute(0));
    for (size_t at = 1; at < node_.attributes.size(); at += 2) {
      size *= real(attribute(at));
      last += real(attribute(at) - 1) * real(attribute(at + 1));
    }
    require(last < real(operand(0)), "reads beyond its operand");
    return size;
  }

  double of_concatenate() const {
    expect(node_.operands.size(), 1);
    double block = 0;
    for (size_t i = 0; i < node_.operands.size(); ++i) block += real(quotient(operand(i), attribute(0)));
    return block * real(attribute(0));
  }

  double of_matmul() const {
    expect(2, 2);
    const int64_t depth = attribute(0), columns = attribute(1),
                  matrices = quotient(operand(1), depth * columns);
    return real(quotient(operand(0), matrices * depth) * matrices) * real(columns);
  }

  double without_axis() const {
    return real(quotient(operand(0), attribute(0) * attribute(1)) * attribute(1));
  }

  const FrozenNode& node_;
  std::span<const FrozenNode> earlier_;
};

/// The places that are taken at one end of the scratch memory, by their distance from that end.
class End {
 public:
  int64_t take(int64_t size) {
    int64_t start = 0;
    for (const auto& [first, past] : taken_) {
      if (first - start >= size) break;
      start = past;
    }
    taken_[start] = start + size;
    return start;
  }
  void release(int64_t start) { taken_.erase(start); }
  int64_t depth() const { return taken_.empty() ? 0 : taken_.rbegin()->second; }

 private:
  std::map<int64_t, int64_t> taken_;
};

}  // namespace

FrozenGraph::FrozenGraph(std::vector<FrozenNode> nodes) : nodes_(std::move(nodes)) {
  if (nodes_.size() > kMostNodes) fail<InputError>("a graph may have at most ", kMostNodes, " nodes");
  // Real networks pay for their size in weights. A few lines of a file must not be able to ask for more.
  double weights = 0, work = 0;
  size_t operands = 0;
  for (const FrozenNode& node : nodes_)
    weights += static_cast<double>(node.values.size()), operands += node.operands.size();
  if (operands > 4 * kMostNodes) fail<InputError>("a graph may have at most ", 4 * kMostNodes, " operands");
  const double most_floats = 0x1p22 + weights, most_work = 0x1p28 + 64 * weights;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    FrozenNode& node = nodes_[i];
    try {
      const SizeRule rule(node, std::span(nodes_).first(i));
      require(rule.size() > 0 || node.kind == Kind::output || node.kind == Kind::check_finite, "is empty");
      require(rule.size() <= most_floats, "is too large");
      require((work += rule.work()) <= most_work, "passes the limit on work");
      node.size = static_cast<int64_t>(rule.size());
    } catch (const InputError& error) {
      fail<InputError>("node ", i, " of the graph ", error.what());
    }
    if (node.kind != Kind::input && node.kind != Kind::output) continue;
    std::vector<int64_t>& sizes = node.kind == Kind::input ? input_sizes_ : output_sizes_;
    node.offset = std::ssize(sizes);
    sizes.push_back(node.kind == Kind::input ? node.size : nodes_[node.operands[0]].size);
  }
  plan_memory();
  require(static_cast<double>(scratch_size_) <= 4 * most_floats, "the graph passes the limit on memory");
}

// A result goes to the other end from its operand, so a chain of layers needs room for only two of them.
void FrozenGraph::plan_memory() {
  constexpr size_t kKept = SIZE_MAX;
  std::vector<size_t> last_use(nodes_.size()), end_of(nodes_.size());
  for (size_t i = 0; i < nodes_.size(); ++i) {
    last_use[i] = i;
    for (const int64_t operand : nodes_[i].operands)
      last_use[operand] = nodes_[i].kind == Kind::output ? kKept : std::max(last_use[operand], i);
  }
  std::array<End, 2> ends;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    FrozenNode& node = nodes_[i];
    std::vector<int64_t> computed = node.operands;
    std::erase_if(computed, [&](int64_t operand) { return !nodes_[operand].is_computed(); });
    const auto dying = std::ranges::find(computed, i, [&](int64_t operand) { return last_use[operand]; });
    if ((node.kind == Kind::elementwise || node.kind == Kind::where) && dying != computed.end()) {
      end_of[i] = end_of[*dying];
      node.offset = nodes_[*dying].offset;
      last_use[*dying] = kKept;  // Its place has passed to this node.
    } else if (node.is_computed() && node.size > 0) {
      end_of[i] = computed.empty() ? 0 : 1 - end_of[computed[0]];
      node.offset = ends[end_of[i]].take(node.size);
    }
    scratch_size_ = std::max(scratch_size_, ends[0].depth() + ends[1].depth());
    for (const int64_t operand : computed) {
      if (last_use[operand] == i) ends[end_of[operand]].release(nodes_[operand].offset);
    }
  }
  for (size_t i = 0; i < nodes_.size(); ++i) {
    if (end_of[i] == 1) nodes_[i].offset = scratch_size_ - nodes_[i].offset - nodes_[i].size;
  }
}

}  // namespace pullback
