// The numbers of fields are those of onnx.proto. Every value is float32[batch, size], or [1, size] if
// constant.
#include <cmath>

#include <protozero/pbf_writer.hpp>

#include <pullback/engine/frozen/onnx_printer.h>
#include <pullback/kernels/error.h>
#include <pullback/version.h>

namespace pullback {
namespace {

using kernels::ElementOp;
using protozero::pbf_writer;
using Integers = std::vector<int64_t>;
using Name = std::string;
using Type = OnnxPort::Type;

/// Writes a GraphProto.
class OnnxGraph {
 public:
  struct Attribute {
    const char* name;
    int64_t value;
    bool is_list = false;
  };

  explicit OnnxGraph(std::string& bytes) : graph_(bytes) { graph_.add_string(2, "policy"); }

  Name apply(const char* op, const std::vector<Name>& inputs, const std::vector<Attribute>& attributes = {},
             Name output = {}) {
    constexpr int kInt = 2, kInts = 7;
    if (output.empty()) output = text(op, '_', count_++);
    pbf_writer node(graph_, 1);
    for (const Name& input : inputs) node.add_string(1, input);
    node.add_string(2, output);
    node.add_string(4, op);
    for (const auto& [name, value, is_list] : attributes) {
      pbf_writer attribute(node, 5);
      attribute.add_string(1, name);
      attribute.add_int64(is_list ? 8 : 3, value);
      attribute.add_enum(20, is_list ? kInts : kInt);
    }
    return output;
  }

  template <class T>
  Name constant(const std::vector<T>& values, const Integers& shape) {
    Name name = text("constant_", count_++);
    pbf_writer tensor(graph_, 5);
    for (const int64_t extent : shape) tensor.add_int64(1, extent);
    tensor.add_int32(2, static_cast<int>(std::is_same_v<T, float> ? Type::float32 : Type::int64));
    tensor.add_string(8, name);
    tensor.add_bytes(9, reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    return name;
  }
  Name number(float value) { return constant(std::vector{value}, {}); }
  Name list(const Integers& values) { return constant(values, {std::ssize(values)}); }

  Name cast(const Name& x, Type type) { return apply("Cast", {x}, {{"to", static_cast<int>(type)}}); }
  /// `shape` follows the batch axis.
  Name reshape(const Name& x, Integers shape, const Name& output = {}) {
    shape.insert(shape.begin(), 0);
    return apply("Reshape", {x, list(shape)}, {}, output);
  }

  void declare(const OnnxPort& port, bool is_input) {
    pbf_writer value(graph_, is_input ? 11 : 12);
    value.add_string(1, port.name);
    pbf_writer type(value, 2);
    pbf_writer tensor(type, 1);
    tensor.add_int32(1, static_cast<int>(port.type));
    pbf_writer shape(tensor, 2);
    pbf_writer(shape, 1).add_string(2, "batch");
    for (const int64_t extent : port.shape) pbf_writer(shape, 1).add_int64(1, extent);
  }

 private:
  pbf_writer graph_;
  int64_t count_ = 0;
};

class OnnxPrinter : OnnxGraph {
 public:
  OnnxPrinter(const FrozenGraph& graph, std::string& bytes)
      : OnnxGraph(bytes), nodes_(graph.nodes()), names_(nodes_.size()) {}

  void print(const std::vector<OnnxPort>& inputs, const std::vector<OnnxPort>& outputs) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const FrozenNode& node = nodes_[i];
      if (node.kind == Kind::input) {
        declare(inputs[node.offset], /*is_input=*/true);
        names_[i] = checked(cast(inputs[node.offset].name, Type::float32));
      } else if (node.kind == Kind::output || node.kind == Kind::check_finite) {
        checked(operand(node, 0));
      } else if (node.kind != Kind::constant) {
        names_[i] = computed(node);
      }
    }
    const Name has_failed = apply("IsNaN", {fault_});
    for (const FrozenNode& node : nodes_) {
      if (node.kind == Kind::output) print_output(operand(node, 0), has_failed, outputs[node.offset]);
    }
  }

 private:
  using Kind = FrozenNode::Kind;

  const FrozenNode& source(const FrozenNode& node, size_t i) const { return nodes_[node.operands[i]]; }

  /// A constant is written when it is first needed.
  Name operand(const FrozenNode& node, size_t i) {
    Name& name = names_[node.operands[i]];
    return name.empty() ? name = constant(source(node, i).values, {1, source(node, i).size}) : name;
  }

  /// An elementwise node's, which may be a constant that repeats.
  Name repeated(const FrozenNode& node, size_t i) {
    const int64_t size = source(node, i).size;
    return size == 1 || size == node.size ? operand(node, i)
                                          : apply("Tile", {operand(node, i), list({1, node.size / size})});
  }

  Name batched(const FrozenNode& node, size_t i) {
    return apply("Expand", {operand(node, i), apply("Shape", {fault_})});
  }

  /// A graph cannot fail, so each row keeps a sum that is 0 until something in it is not finite.
  Name checked(const Name& x) {
    const Name zero = apply("ReduceSum", {apply("Mul", {x, number(0)}), list({1})});
    fault_ = fault_.empty() ? zero : apply("Add", {fault_, zero});
    return x;
  }

  Name remainder(const Name& a, const Name& b) {
    const Name rest = apply("Mod", {a, b}, {{"fmod", 1}});
    const Name is_opposed = apply("Less", {apply("Mul", {apply("Sign", {rest}), b}), number(0)});
    return apply("Where", {is_opposed, apply("Add", {rest, b}), rest});
  }

  Name elementwise(ElementOp op, const std::vector<Name>& x) {
    switch (op) {
      case ElementOp::negative: return apply("Neg", x);
      case ElementOp::abs: return apply("Abs", x);
      case ElementOp::floor: return apply("Floor", x);
      case ElementOp::sqrt: return apply("Sqrt", x);
      case ElementOp::exp: return apply("Exp", x);
      case ElementOp::log: return apply("Log", x);
      case ElementOp::log1p: return apply("Log", {apply("Add", {x[0], number(1)})});
      case ElementOp::tanh: return apply("Tanh", x);
      case ElementOp::sin: return apply("Sin", x);
      case ElementOp::cos: return apply("Cos", x);
      case ElementOp::relu: return apply("Relu", x);
      case ElementOp::flush_tiny: break;
      case ElementOp::add: return apply("Add", x);
      case ElementOp::subtract: return apply("Sub", x);
      case ElementOp::multiply: return apply("Mul", x);
      case ElementOp::divide: return apply("Div", x);
      case ElementOp::pow: return apply("Pow", x);
      case ElementOp::remainder: return remainder(x[0], x[1]);
      case ElementOp::floor_divide:
        return apply("Round", {apply("Div", {apply("Sub", {x[0], remainder(x[0], x[1])}), x[1]})});
      case ElementOp::maximum: return apply("Max", x);
      case ElementOp::minimum: return apply("Min", x);
      case ElementOp::less: return cast(apply("Less", x), Type::float32);
      case ElementOp::less_equal: return cast(apply("LessOrEqual", x), Type::float32);
      case ElementOp::equal: return cast(apply("Equal", x), Type::float32);
    }
    return x[0];
  }

  Name view(const FrozenNode& node) {
    Integers positions{node.attributes[0]};
    for (size_t at = 1; at < node.attributes.size(); at += 2) {
      Integers finer;
      for (const int64_t position : positions) {
        for (int64_t i = 0; i < node.attributes[at]; ++i)
          finer.push_back(position + i * node.attributes[at + 1]);
      }
      positions = std::move(finer);
    }
    return apply("Gather", {operand(node, 0), list(positions)}, {{"axis", 1}});
  }

  Name matmul(const FrozenNode& node) {
    const int64_t depth = node.attributes[0], columns = node.attributes[1];
    const FrozenNode& b = source(node, 1);
    const int64_t matrices = b.size / (depth * columns), rows = node.size / (matrices * columns);
    const Name right = b.kind == Kind::constant && matrices == 1
                           ? constant(b.values, {depth, columns})
                           : reshape(operand(node, 1), {matrices, depth, columns});
    return apply("MatMul", {reshape(operand(node, 0), {matrices, rows, depth}), right});
  }

  /// Operand 0, with the node's own axis second of three.
  Name along_axis(const FrozenNode& node, const Name& x) {
    const int64_t length = node.attributes[0], inner = node.attributes[1];
    return reshape(x, {source(node, 0).size / (length * inner), length, inner});
  }

  Name take(const FrozenNode& node) {
    const int64_t length = node.attributes[0], inner = node.attributes[1], count = source(node, 1).size;
    const Name given = operand(node, 1);
    const Name within =
        apply("Clip", {given, number(static_cast<float>(-length)), number(static_cast<float>(length - 1))});
    const Name is_within = apply("Equal", {given, within});
    checked(apply("Where", {is_within, number(0), number(NAN)}));
    const Name indices = cast(apply("Where", {is_within, given, number(0)}), Type::int64);
    if (source(node, 1).kind == Kind::constant)
      return apply("Gather", {along_axis(node, operand(node, 0)), apply("Reshape", {indices, list({count})})},
                   {{"axis", 2}});
    const Name for_each_row = reshape(apply("Expand", {indices, apply("Shape", {fault_})}), {1, count, 1});
    const Name for_each_element =
        apply("Expand", {for_each_row, list({1, node.size / (count * inner), count, inner})});
    return apply("GatherElements", {along_axis(node, batched(node, 0)), for_each_element}, {{"axis", 2}});
  }

  Name computed(const FrozenNode& node) {
    const auto flat = [&](const Name& x) { return reshape(x, {node.size}); };
    std::vector<Name> x;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (node.kind == Kind::elementwise || node.kind == Kind::where) x.push_back(repeated(node, i));
      if (node.kind == Kind::concatenate)
        x.push_back(
            reshape(batched(node, i), {node.attributes[0], source(node, i).size / node.attributes[0]}));
    }
    switch (node.kind) {
      case Kind::where: return apply("Where", {cast(x[0], Type::boolean), x[1], x[2]});
      case Kind::view: return view(node);
      case Kind::concatenate: return flat(apply("Concat", x, {{"axis", 2}}));
      case Kind::matmul: return checked(flat(matmul(node)));
      case Kind::sum: return flat(apply("ReduceSum", {along_axis(node, operand(node, 0)), list({2})}));
      case Kind::max:
        return flat(apply("ReduceMax", {along_axis(node, operand(node, 0))}, {{"axes", 2, true}}));
      case Kind::take: return flat(take(node));
      default: return elementwise(node.op, x);
    }
  }

  void print_output(const Name& x, const Name& has_failed, const OnnxPort& port) {
    const Name otherwise = !port.fallback.empty()       ? port.fallback
                           : port.type == Type::float32 ? number(NAN)
                                                        : constant(Integers{INT64_MIN}, {});
    reshape(apply("Where", {has_failed, otherwise, cast(x, port.type)}), port.shape, port.name);
    declare(port, /*is_input=*/false);
  }

  const std::vector<FrozenNode>& nodes_;
  std::vector<Name> names_;
  Name fault_;
};

}  // namespace

std::string print_onnx(const FrozenGraph& graph, const std::vector<OnnxPort>& inputs,
                       const std::vector<OnnxPort>& outputs,
                       const std::map<std::string, std::string>& metadata) {
  constexpr int64_t kIrVersion = 8, kOpset = 17;
  std::string body, file;
  OnnxPrinter(graph, body).print(inputs, outputs);
  if (body.size() > INT32_MAX / 2)
    fail<InputError>("this policy is over 1 GB, which is too large for an ONNX file");
  pbf_writer model(file);
  model.add_int64(1, kIrVersion);
  model.add_string(2, "pullback");
  model.add_string(3, PULLBACK_VERSION);
  model.add_message(7, body);
  pbf_writer(model, 8).add_int64(2, kOpset);
  for (const auto& [key, value] : metadata) {
    pbf_writer entry(model, 14);
    entry.add_string(1, key);
    entry.add_string(2, value);
  }
  return file;
}

}  // namespace pullback
