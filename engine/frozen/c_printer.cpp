#include <charconv>
#include <cmath>

#include <pullback/engine/frozen/c_printer.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

// $ stands for the name. The first two go by bits, since -ffast-math would drop a test of floats.
constexpr const char* kHelpers = R"(static inline int $_is_finite(const float* values, int count) {
  for (int i = 0; i < count; ++i) {
    volatile union { float value; uint32_t bits; } number;
    number.value = values[i];
    if ((number.bits & 0x7F800000u) == 0x7F800000u) return 0;
  }
  return 1;
}

static inline void $_blank(float* values, int count) {
  volatile union { uint32_t bits; float value; } number = {0x7FC00000u};
  for (int i = 0; i < count; ++i) values[i] = number.value;
}

static inline float $_remainder(float a, float b) {
  const float rest = fmodf(a, b);
  return rest != 0.0f && (rest < 0.0f) != (b < 0.0f) ? rest + b : rest;
}

static inline int $_matmul(const float* a, const float* b, float* out, int rows, int depth, int columns) {
  for (int i = 0; i < rows * columns; ++i) out[i] = 0.0f;
  for (int i = 0; i < rows * depth; ++i) {
    for (int j = 0; j < columns; ++j) out[i / depth * columns + j] += a[i] * b[i % depth * columns + j];
  }
  return $_is_finite(out, rows * columns);
}

)";

std::string replaced(const std::string& source, std::string_view from, std::string_view to) {
  std::string result;
  size_t done = 0;
  for (size_t at = 0; (at = source.find(from, done)) != std::string::npos; done = at + from.size())
    result.append(source, done, at - done).append(to);
  return result.append(source, done);
}

/// The op table's own formula, whose functions are <math.h>'s.
std::string formula_in_c(kernels::ElementOp op) {
#define PULLBACK_ROW(name, arity, domain, yields, formula) #formula,
  constexpr const char* kFormulas[] = {PULLBACK_ELEMENTWISE_OPS(PULLBACK_ROW)};
#undef PULLBACK_ROW
  constexpr std::pair<const char*, const char*> kInC[] = {
      {"V{}", "0.0f"},
      {"M::abs", "fabsf"},
      {"M::is_nan(a)", "(a != a)"},
      {"M::smallest_normal()", "1.17549435e-38f"},
      {"M::remainder", "$_remainder"},
      {"M::floor_divide(a, b)", "rintf((a - $_remainder(a, b)) / b)"}};
  std::string formula = kFormulas[static_cast<int>(op)];
  for (const auto& [from, to] : kInC) formula = replaced(formula, from, to);
  for (size_t at = 0; (at = formula.find("M::")) != std::string::npos;)
    formula.insert(formula.find('(', at), "f").erase(at, 3);
  return formula;
}

std::string c_literal(float value) {
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  if (std::isnan(value)) return "NAN";
  char digits[32];
  return std::string(digits,
                     std::to_chars(digits, std::end(digits), value, std::chars_format::scientific).ptr) +
         'f';
}

class CPrinter {
 public:
  using Kind = FrozenNode::Kind;

  explicit CPrinter(const FrozenGraph& graph) : graph_(graph) {}

  std::string print() {
    std::string parameters, arguments;
    for (size_t i = 0; i < graph_.input_sizes().size(); ++i)
      parameters += text(", const float* in", i), arguments += text(", in", i);
    for (size_t i = 0; i < graph_.output_sizes().size(); ++i)
      parameters += text(", float* out", i), arguments += text(", out", i);
    source_ = text(kHelpers, "static inline int $_compute(", parameters.substr(2), ") {\n");
    if (graph_.scratch_size() > 0) line("float x[", graph_.scratch_size(), "];");
    for (const FrozenNode& node : graph_.nodes()) print(node);
    for (const FrozenNode& node : graph_.nodes()) {
      if (node.kind != Kind::output) continue;
      loop(operand(node, 0).size, "out", node.offset, "[i] = ", element(operand(node, 0), "i"), ';');
    }
    source_ += text("  return 0;\n}\n\nstatic inline int $_run(", parameters.substr(2), ") {\n");
    line("const int status = $_compute(", arguments.substr(2), ");");
    line("if (status != 0) $_blank(out0, ", graph_.output_sizes()[0], ");");
    return source_ + "  return status;\n}\n";
  }

 private:
  template <class... Parts>
  void line(const Parts&... parts) {
    source_ += text("  ", parts..., '\n');
  }
  template <class... Parts>
  void loop(int64_t count, const Parts&... body) {
    line("for (int i = 0; i < ", count, "; ++i) ", body...);
  }

  const FrozenNode& operand(const FrozenNode& node, size_t i) const {
    return graph_.nodes()[node.operands[i]];
  }

  std::string element(const FrozenNode& node, const std::string& index) const {
    if (node.kind == Kind::input) return text("in", node.offset, '[', index, ']');
    if (node.kind == Kind::constant) return text('c', &node - graph_.nodes().data(), '[', index, ']');
    return text("x[", node.offset == 0 ? "" : text(node.offset, " + "), index, ']');
  }

  /// Operand `which` of an elementwise node, at its position `i`.
  std::string repeating(const FrozenNode& node, size_t which) const {
    const FrozenNode& x = operand(node, which);
    return element(x, x.size == node.size ? "i" : x.size == 1 ? "0" : text("i % ", x.size));
  }

  void check(const FrozenNode& node, int status) {
    line("if (!$_is_finite(&", element(node, "0"), ", ", node.size, ")) return ", status, ';');
  }

  void print(const FrozenNode& node) {
    const std::string result = element(node, "i");
    switch (node.kind) {
      case Kind::input: return check(node, 1);
      case Kind::output:
      case Kind::check_finite: return check(operand(node, 0), 2);
      case Kind::constant: return print_constant(node);
      case Kind::where:
        return loop(node.size, result, " = ", repeating(node, 0), " != 0.0f ? ", repeating(node, 1), " : ",
                    repeating(node, 2), ';');
      case Kind::elementwise:
        return loop(node.size, "{ const float a = ", repeating(node, 0),
                    node.operands.size() > 1 ? ", b = " + repeating(node, 1) : "", "; ", result,
                    " = (float)(", formula_in_c(node.op), "); }");
      case Kind::view: return print_view(node);
      case Kind::concatenate: return print_concatenate(node);
      case Kind::matmul: return print_matmul(node);
      case Kind::sum: return print_reduction(node, kernels::ElementOp::add);
      case Kind::max: return print_reduction(node, kernels::ElementOp::maximum);
      case Kind::take: return print_take(node);
    }
  }

  void print_constant(const FrozenNode& node) {
    constexpr size_t kPerLine = 6;
    source_ += "  static const float " + element(node, text(node.size)) + " = {";
    for (size_t i = 0; i < node.values.size(); ++i)
      source_ += (i % kPerLine == 0 && node.values.size() > kPerLine ? "\n      " : " ") +
                 c_literal(node.values[i]) + ',';
    source_ += " };\n";
  }

  void print_view(const FrozenNode& node) {
    std::string index = text(node.attributes[0]);
    int64_t inner = node.size;
    for (size_t at = 1; at < node.attributes.size(); at += 2) {
      const int64_t extent = node.attributes[at], stride = node.attributes[at + 1];
      inner /= extent;
      if (extent > 1 && stride > 0) index += text(" + i / ", inner, " % ", extent, " * ", stride);
    }
    loop(node.size, element(node, "i"), " = ", element(operand(node, 0), index), ';');
  }

  void print_concatenate(const FrozenNode& node) {
    const int64_t blocks = node.attributes[0];
    int64_t start = 0;
    for (size_t which = 0; which < node.operands.size(); ++which) {
      const FrozenNode& part = operand(node, which);
      const int64_t length = part.size / blocks;
      loop(part.size,
           element(node, text(start, " + i / ", length, " * ", node.size / blocks, " + i % ", length)), " = ",
           element(part, "i"), ';');
      start += length;
    }
  }

  void print_matmul(const FrozenNode& node) {
    const FrozenNode &a = operand(node, 0), &b = operand(node, 1);
    const int64_t depth = node.attributes[0], columns = node.attributes[1],
                  matrices = b.size / (depth * columns);
    const auto matrix = [&](const FrozenNode& x) {
      return '&' + element(x, matrices == 1 ? "0" : text("i * ", x.size / matrices));
    };
    const std::string call = text("if (!$_matmul(", matrix(a), ", ", matrix(b), ", ", matrix(node), ", ",
                                  a.size / (matrices * depth), ", ", depth, ", ", columns, ")) return 2;");
    matrices == 1 ? line(call) : loop(matrices, call);
  }

  void print_reduction(const FrozenNode& node, kernels::ElementOp op) {
    const int64_t length = node.attributes[0], inner = node.attributes[1];
    const std::string first = text("i / ", inner, " * ", length * inner, " + i % ", inner);
    loop(node.size, '{');
    line("  float a = ", element(operand(node, 0), first), ';');
    line("  for (int j = 1; j < ", length,
         "; ++j) { const float b = ", element(operand(node, 0), text(first, " + j * ", inner)),
         "; a = ", formula_in_c(op), "; }");
    line("  ", element(node, "i"), " = a;");
    line('}');
  }

  void print_take(const FrozenNode& node) {
    const int64_t length = node.attributes[0], inner = node.attributes[1], indices = operand(node, 1).size;
    loop(node.size, '{');
    line("  const float at = ", element(operand(node, 1), text("i / ", inner, " % ", indices)), ';');
    line("  if (!(at >= -", length, ".0f && at < ", length, ".0f)) return 2;");
    line("  ", element(node, "i"), " = ",
         element(operand(node, 0), text("(i / ", inner * indices, " * ", length, " + ((int)at + ", length,
                                        ") % ", length, ") * ", inner, " + i % ", inner)),
         ';');
    line('}');
  }

  const FrozenGraph& graph_;
  std::string source_;
};

}  // namespace

std::string print_c(const FrozenGraph& graph, const std::string& name) {
  return replaced(CPrinter(graph).print(), "$", name);
}

}  // namespace pullback
