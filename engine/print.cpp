#include <iomanip>

#include <pullback/engine/graph/node.h>
#include <pullback/kernels/error.h>
#include <pullback/kernels/with_type.h>

namespace pullback {
namespace {

constexpr int64_t kLargestPrintedWhole = 200, kEdge = 3;

template <class T>
void print_axis(std::ostream& out, const std::vector<T>& values, const Shape& shape, int axis,
                int64_t offset) {
  if (axis == shape.rank()) {
    out << static_cast<std::conditional_t<std::is_same_v<T, std::uint8_t>, int, T>>(values[offset]);
    return;
  }
  const int64_t extent = shape[axis], stride = shape.count(axis + 1, shape.rank());
  const std::string separator = axis + 1 == shape.rank() ? ", " : ",\n" + std::string(axis + 1, ' ');
  const bool elides = extent > 2 * kEdge && (shape.count() > kLargestPrintedWhole || shape.count() == 0);
  out << '[';
  for (int64_t i = 0; i < extent; ++i) {
    if (i > 0) out << separator;
    if (elides && i == kEdge) {
      out << "..." << separator;
      i = extent - kEdge;
    }
    print_axis(out, values, shape, axis + 1, offset + i * stride);
  }
  out << ']';
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& x) {
  if (!x.defined()) return out << "(empty tensor)";
  if (x.node().buffer == nullptr) return out << "(traced " << describe(x) << ')';
  std::ostringstream elements;
  elements << std::boolalpha << std::setprecision(static_cast<int>(out.precision()));
  with_type(x.dtype(), [&]<class T>(T) { print_axis(elements, x.to_vector<T>(), x.shape(), 0, 0); });
  out << elements.str();
  return x.rank() == 0 ? out : out << ' ' << describe(x);
}

}  // namespace pullback
