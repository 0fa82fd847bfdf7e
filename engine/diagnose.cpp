#include <algorithm>
#include <cmath>

#include <pullback/engine/diagnose.h>
#include <pullback/engine/error.h>
#include <pullback/engine/node.h>
#include <pullback/engine/ops.h>

namespace pullback {
namespace {

std::vector<double> values_of(const Tensor& x) { return cast(x, DType::float64).to_vector<double>(); }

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

Shape unravel(int64_t position, Shape shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const int64_t extent = shape[axis];
    shape = shape.with(axis, position % extent);
    position /= extent;
  }
  return shape;
}

}  // namespace

std::string non_finite_origin(const Tensor& x) {
  const NoGrad no_grad;
  const bool nan = find(x, true).has_value();
  if (!nan && !find(x, false)) return {};
  const Tensor* origin = &x;
  while (const Tensor* earlier = carrier(origin->node(), nan)) origin = earlier;

  const Node& node = origin->node();
  const int64_t position = find(*origin, nan).value_or(0);
  std::string place = describe(*origin);
  if (node.shape.count() > 1) place += text(" at ", unravel(position, node.shape));
  const char* what = nan ? "The NaN" : "The infinity";
  if (node.inputs.empty() && !is_view(node.op) && node.op != Op::full) {
    return text(what, " came out of ", name_of(node.op), ", ", place, ", whose inputs were not recorded.");
  }
  if (node.inputs.empty()) {
    const std::string& name = node.attributes.label;
    return text(what, " was already in ", name.empty() ? "an input" : text('\'', name, '\''), ", ", place,
                '.');
  }
  if (!is_elementwise(node.op)) return text(what, " first arises in ", name_of(node.op), ", ", place, '.');
  std::vector<std::string> operands;
  for (const Tensor& input : node.inputs)
    operands.push_back(text(values_of(broadcast_to(input, node.shape))[position]));
  return text(what, " first arises in ", name_of(node.op), '(', join(operands), "), ", place,
              ". If where() is meant to discard that element, guard this op's argument with where() too.");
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
