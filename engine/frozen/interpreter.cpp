#include <algorithm>
#include <cmath>
#include <cstring>

#include <pullback/engine/backend/kernel_choice.h>
#include <pullback/engine/frozen/interpreter.h>
#include <pullback/kernels/scalar_math.h>

namespace pullback {
namespace {

using kernels::ElementOp;
using Kind = FrozenNode::Kind;
using Finish = kernels::Gemm::Finish;

constexpr int64_t kTile = 128;

bool all_finite(const float* values, int64_t count) {
  return std::all_of(values, values + count, [](float value) { return std::isfinite(value); });
}

}  // namespace

/// One run. A value's rows lie end to end, but for a constant, which all rows share.
class Interpreter::Pass {
 public:
  Pass(const Interpreter& owner, std::span<const float* const> inputs, int64_t rows, float* scratch)
      : owner_(owner), inputs_(inputs), rows_(rows), scratch_(scratch) {}

  const float* row_of(const FrozenNode& node, int64_t row) const {
    if (node.kind == Kind::constant) return node.values.data();
    return (node.kind == Kind::input ? inputs_[node.offset] : scratch_ + node.offset * rows_) +
           row * node.size;
  }

  bool is_finite(const FrozenNode& node) const {
    return all_finite(row_of(node, 0), node.size * (node.kind == Kind::constant ? 1 : rows_));
  }

  bool run(const Instruction& instruction) const {
    const FrozenNode& node = *instruction.node;
    float* const out = scratch_ + node.offset * rows_;
    if (node.kind == Kind::check_finite) return is_finite(operand(node, 0));
    if (node.kind == Kind::elementwise || node.kind == Kind::where) return map(node, out), true;
    if (node.kind == Kind::matmul) return multiply(instruction, out), true;
    for (int64_t row = 0; row < rows_; ++row) {
      float* const into = out + row * node.size;
      const float* const x = row_of(operand(node, 0), row);
      switch (node.kind) {
        case Kind::view: gather(x + node.attributes[0], std::span(node.attributes).subspan(1), into); break;
        case Kind::concatenate: concatenate(node, row, into); break;
        case Kind::sum: reduce<ElementOp::add>(node, x, into); break;
        case Kind::max: reduce<ElementOp::maximum>(node, x, into); break;
        default:
          if (!take(node, row, into)) return false;
      }
    }
    return true;
  }

 private:
  using Math = kernels::ScalarMath<float>;

  const FrozenNode& operand(const FrozenNode& node, size_t i) const {
    return owner_.graph_.nodes()[node.operands[i]];
  }

  /// An operand from this element on, for as far as it goes before it repeats.
  std::span<const float> run_of(int64_t position, int64_t element) const {
    const FrozenNode& node = owner_.graph_.nodes()[position];
    if (node.kind != Kind::constant)
      return {row_of(node, 0) + element, static_cast<size_t>(node.size * rows_ - element)};
    const std::vector<float>& repeated = owner_.repeated_[position];
    return std::span(repeated.empty() ? node.values : repeated)
        .subspan(element < node.size ? element : element % node.size);
  }

  // The result may take an operand's place, which would keep a loop that wrote it directly from being
  // vectorised.
  void map(const FrozenNode& node, float* out) const {
    for (int64_t at = 0, count = 0; at < node.size * rows_; at += count) {
      const float* in[3] = {};
      count = std::min(kTile, node.size * rows_ - at);
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const std::span<const float> run = run_of(node.operands[i], at);
        std::fill(in + i, std::end(in), run.data());
        count = std::min<int64_t>(count, std::ssize(run));
      }
      float tile[kTile];
      const float *a = in[0], *b = in[1], *c = in[2];
      if (node.kind == Kind::where) {
        for (int64_t i = 0; i < count; ++i) {
          const float chosen = b[i], other = c[i];
          tile[i] = a[i] != 0 ? chosen : other;
        }
      } else if (node.op == ElementOp::tanh || node.op == ElementOp::exp) {
        std::copy_n(a, count, tile);
        (node.op == ElementOp::tanh ? owner_.kernel_.tanh : owner_.kernel_.exp)(tile, count);
      } else {
        kernels::with_formula(node.op, [&]<class Formula>(Formula) {
          for (int64_t i = 0; i < count; ++i)
            tile[i] = static_cast<float>(Formula::template apply<Math>(a[i], b[i]));
        });
      }
      std::copy_n(tile, count, out + at);
    }
  }

  void multiply(const Instruction& instruction, float* out) const {
    const FrozenNode &node = *instruction.node, &a = operand(node, 0), &b = operand(node, 1);
    const int64_t depth = node.attributes[0], columns = node.attributes[1];
    const auto product = [&](const float* left, const float* right, int64_t height) {
      owner_.kernel_.run({left, right, instruction.bias, out, height, depth, columns, instruction.finish});
      out += height * columns;
    };
    if (b.kind == Kind::constant && a.kind != Kind::constant && b.size == depth * columns)
      return product(row_of(a, 0), row_of(b, 0), rows_ * (a.size / depth));
    const int64_t matrices = b.size / (depth * columns), height = a.size / (matrices * depth);
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t i = 0; i < matrices; ++i)
        product(row_of(a, row) + i * height * depth, row_of(b, row) + i * depth * columns, height);
    }
  }

  /// `axes` are pairs of an extent and a stride. Returns the end of what it wrote.
  static float* gather(const float* x, std::span<const int64_t> axes,
                       float* out) {  // NOLINT(misc-no-recursion)
    const int64_t extent = axes[0], stride = axes[1];
    if (axes.size() > 2) {
      for (int64_t i = 0; i < extent; ++i) out = gather(x + i * stride, axes.subspan(2), out);
      return out;
    }
    if (stride == 0) return std::fill_n(out, extent, *x);
    for (int64_t i = 0; i < extent; ++i) out[i] = x[i * stride];
    return out + extent;
  }

  void concatenate(const FrozenNode& node, int64_t row, float* out) const {
    const int64_t blocks = node.attributes[0];
    for (int64_t block = 0; block < blocks; ++block) {
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const int64_t length = operand(node, i).size / blocks;
        out = std::copy_n(row_of(operand(node, i), row) + block * length, length, out);
      }
    }
  }

  template <ElementOp op>
  static void reduce(const FrozenNode& node, const float* x, float* out) {
    const int64_t length = node.attributes[0], inner = node.attributes[1];
    for (const float* const end = out + node.size; out != end; x += length * inner) {
      for (int64_t j = 0; j < inner; ++j) {
        float total = x[j];
        for (int64_t i = 1; i < length; ++i)
          total = kernels::Formula<op>::template apply<Math>(total, x[i * inner + j]);
        *out++ = total;
      }
    }
  }

  bool take(const FrozenNode& node, int64_t row, float* out) const {
    const int64_t length = node.attributes[0], inner = node.attributes[1];
    const float* x = row_of(operand(node, 0), row);
    for (const float* const end = out + node.size; out != end; x += length * inner) {
      for (const float number : std::span(row_of(operand(node, 1), row), operand(node, 1).size)) {
        const auto index = kernels::convert<int64_t>(number);
        if (index < -length || index >= length) return false;
        out = std::copy_n(x + (index < 0 ? index + length : index) * inner, inner, out);
      }
    }
    return true;
  }

  const Interpreter& owner_;
  std::span<const float* const> inputs_;
  int64_t rows_;
  float* scratch_;
};

Interpreter::Interpreter(FrozenGraph graph)
    : graph_(std::move(graph)), kernel_(chosen_kernels(kernels::cpu::supported_dense_kernels())) {
  for (const FrozenNode& node : graph_.nodes()) {
    std::vector<float>& repeated = repeated_.emplace_back();
    while (node.kind == Kind::constant && node.size < kTile && std::ssize(repeated) < kTile + node.size)
      repeated.insert(repeated.end(), node.values.begin(), node.values.end());
    if (node.kind == Kind::output) results_.push_back(&graph_.nodes()[node.operands[0]]);
    if (node.is_computed() && !is_taken_in(node)) instructions_.push_back({&node});
  }
}

// Working in the product's own place shows that nothing else reads what was there.
bool Interpreter::is_taken_in(const FrozenNode& node) {
  if (instructions_.empty() || node.kind != Kind::elementwise) return false;
  Instruction& last = instructions_.back();
  const FrozenNode &product = *last.node, &first = graph_.nodes()[node.operands[0]],
                   &other = graph_.nodes()[node.operands.back()];
  if (product.kind != Kind::matmul || last.finish != Finish::none || !first.is_computed() ||
      first.offset != product.offset || node.offset != product.offset)
    return false;
  if (node.op == ElementOp::add && last.bias == nullptr && other.kind == Kind::constant &&
      other.size == product.attributes[1])
    return last.bias = other.values.data(), true;
  last.finish = node.op == ElementOp::relu   ? Finish::relu
                : node.op == ElementOp::tanh ? Finish::tanh
                                             : Finish::none;
  return last.finish != Finish::none;
}

bool Interpreter::run(std::span<const float* const> inputs, std::span<float* const> outputs, int64_t rows,
                      float* scratch) const noexcept {  // NOLINT(readability-non-const-parameter)
  const Pass pass(*this, inputs, rows, scratch);
  if (!std::ranges::all_of(instructions_, [&](const Instruction& each) { return pass.run(each); }) ||
      !std::ranges::all_of(results_, [&](const FrozenNode* result) { return pass.is_finite(*result); }))
    return false;
  for (size_t i = 0; i < results_.size(); ++i) {
    const int64_t size = results_[i]->size;
    for (int64_t row = 0; row < rows; ++row)
      std::memmove(outputs[i] + row * size, pass.row_of(*results_[i], row), size * sizeof(float));
  }
  return true;
}

}  // namespace pullback
