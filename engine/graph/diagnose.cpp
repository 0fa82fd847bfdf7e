#include <algorithm>
#include <cmath>
#include <numeric>

#include <pullback/engine/graph/diagnose.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/names.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

/// The position of the first NaN, or of the first infinity.
std::optional<int64_t> find(const Tensor& x, bool nan) {
  const std::vector<double> values = values_of(x);
  const auto found =
      std::ranges::find_if(values, [=](double v) { return nan ? std::isnan(v) : std::isinf(v); });
  return found == values.end() ? std::nullopt : std::optional(found - values.begin());
}

/// The input that handed the bad value on. For `where`, only what it chose counts.
const Tensor* carrier(const Node& node, bool nan) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Tensor& input = node.inputs[i];
    const bool is_branch = node.op == Op::where && i > 0;
    if (find(is_branch ? where(node.inputs[0] == (i == 1), input, 0) : input, nan)) return &input;
  }
  return nullptr;
}

const Tensor& trace_back(const Tensor& x, bool nan) {
  const Tensor* origin = &x;
  while (const Tensor* earlier = carrier(origin->node(), nan)) origin = earlier;
  return *origin;
}

/// Where a NaN arose from 0 * inf or its like, the fault lies further back.
const Tensor* infinity_behind(const Tensor& nan) {
  const Tensor* operand = carrier(nan.node(), false);
  return operand != nullptr ? &trace_back(*operand, false) : nullptr;
}

std::string describe_origin(const Tensor& origin, bool nan) {
  const Node& node = origin.node();
  const int64_t position = find(origin, nan).value_or(0);
  std::string place = describe(origin);
  if (node.shape.count() > 1) place += text(" at ", unravel(position, node.shape));
  const char* what = nan ? "The NaN" : "The infinity";
  if (node.inputs.empty() && !is_view(node.op) && node.op != Op::full) {
    return text(what, " came out of ", node.name(), ", ", place, ", whose inputs were not recorded.");
  }
  if (node.inputs.empty()) {
    const std::string& name = node.attributes.label;
    return text(what, " was already in ", name.empty() ? "an input" : text('\'', name, '\''), ", ", place,
                '.');
  }
  if (!is_elementwise(node.op)) return text(what, " first arises in ", node.name(), ", ", place, '.');
  std::vector<std::string> operands;
  for (const Tensor& input : node.inputs)
    operands.push_back(text(values_of(broadcast_to(input, node.shape))[position]));
  return text(what, " first arises in ", node.name(), '(', join(operands), "), ", place, '.');
}

}  // namespace

std::vector<double> values_of(const Tensor& x) {
  return (x.dtype() == DType::float64 ? x : cast(x.to(Device::cpu()), DType::float64)).to_vector<double>();
}

double norm_of(std::span<const double> values) {
  const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  if (squares > 1e-200 && squares < 1e200) return std::sqrt(squares);
  // This neither overflows nor underflows, but takes ten times as long.
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double a, double b) { return std::hypot(a, b); });
}

Shape unravel(int64_t position, Shape shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const int64_t extent = shape[axis];
    shape = shape.with(axis, position % extent);
    position /= extent;
  }
  return shape;
}

Tensor non_finite_source(const Tensor& x) {
  const NoGrad no_grad;
  if (!find(x, true)) return find(x, false) ? trace_back(x, false) : Tensor();
  const Tensor& origin = trace_back(x, true);
  const Tensor* infinity = infinity_behind(origin);
  return infinity != nullptr && !is_view(infinity->node().op) ? *infinity : origin;
}

std::string non_finite_origin(const Tensor& x) {
  const NoGrad no_grad;
  const bool nan = find(x, true).has_value();
  if (!nan && !find(x, false)) return {};
  const Tensor& origin = trace_back(x, nan);
  std::string story = describe_origin(origin, nan);
  if (const Tensor* infinity = nan ? infinity_behind(origin) : nullptr)
    story += ' ' + describe_origin(*infinity, false);
  if (is_elementwise(origin.node().op) && !origin.node().inputs.empty())
    story += " If where() is meant to discard that element, guard this op's argument with where() too.";
  return story;
}

void report_failure(const Node& node) {
  if (node.op == Op::check_finite) {
    fail<NonFiniteError>(node.attributes.label, " is not finite. ", non_finite_origin(node.inputs[0]));
  }
  const Shape& array = node.op == Op::take ? node.inputs[0].shape() : node.shape;
  const int64_t length = array[node.attributes.axis];
  const std::vector<int64_t> indices = cast(node.inputs[1], DType::int64).to_vector<int64_t>();
  const auto wrong =
      std::ranges::find_if(indices, [=](int64_t index) { return index < -length || index >= length; });
  fail(name_of(node.op), ": index ", *wrong, " is out of range for axis ", node.attributes.axis, " of shape ",
       array);
}

}  // namespace pullback
