#include <cstring>

#include <pullback/engine/graph/node.h>
#include <pullback/engine/graph/trace.h>
#include <pullback/engine/ops/rules.h>
#include <pullback/engine/tensor.h>
#include <pullback/kernels/error.h>
#include <pullback/kernels/scalar_math.h>

namespace pullback {
namespace {

thread_local bool no_grad = false;

Node blank(const Shape& shape, DType dtype, Device device) {
  Node node{.shape = rules::require_sized("tensor", shape), .dtype = dtype, .device = device};
  node.buffer = std::make_shared<Buffer>(device, node.bytes());
  return node;
}

void begin_reading(const Tensor& x, DType expected) {
  if (Trace* trace = Trace::current()) trace->note_use(x);
  if (x.dtype() != expected) fail("cannot read ", describe(x), " as ", expected, ": cast() it first");
}

}  // namespace

uint64_t detail::bits_as(Scalar value, DType dtype, const char* op) {
  return with_type(dtype, [&]<class T>(T) {
    const T held = value.is_real_ ? kernels::convert<T>(value.real_) : kernels::convert<T>(value.integer_);
    const bool exact = value.is_real_ ? static_cast<double>(held) == value.real_
                                      : kernels::convert<int64_t>(held) == value.integer_;
    if (!is_float(dtype) && !exact)
      fail(op, ": ", dtype, " cannot hold ", value.real_, "; cast() the tensor first");
    uint64_t bits = 0;
    std::memcpy(&bits, &held, sizeof held);
    return bits;
  });
}

Tensor::Tensor(const void* data, const Shape& shape, DType dtype, Device device)
    : Tensor(wrap(blank(shape, dtype, device))) {
  device.backend().upload(node_->data(), data, node_->bytes());
}

const Node& Tensor::node() const {
  if (node_ == nullptr) [[unlikely]]
    fail("this Tensor is empty: nothing has been assigned to it");
  return *node_;
}

const Shape& Tensor::shape() const { return node().shape; }
DType Tensor::dtype() const { return node().dtype; }
Device Tensor::device() const { return node().device; }
bool Tensor::tracked() const { return node().tracked; }

Tensor Tensor::requires_grad(std::string name) const {
  if (!is_float(dtype())) fail("requires_grad: ", describe(*this), " has no derivative; only floats do");
  return apply({Op::leaf, shape(), dtype(), {*this}, {.label = std::move(name)}, device(), /*tracked=*/true});
}

Tensor Tensor::to(Device target) const {
  // As on two devices, a tracked result is a tensor of its own to `grad`.
  if (target == device()) return tracked() ? reshape(*this, shape()) : *this;
  if (node_->buffer == nullptr)
    fail("to: a compiled function runs on one device; move ", describe(*this), " to ", target, " outside it");
  return apply({Op::transfer, shape(), dtype(), {*this}, {}, target});
}

Tensor Tensor::operator[](int64_t index) const {
  const int64_t length = shape()[shape().resolve(0, "index")];
  if (index < -length || index >= length) fail("index ", index, " is out of range for ", describe(*this));
  const int64_t start = index < 0 ? index + length : index;
  return squeeze(slice(*this, 0, start, start + 1), 0);
}

double Tensor::item() const {
  if (count() != 1) fail("item: ", describe(*this), " does not have exactly one element");
  return with_type(dtype(), [&](auto value) {
    copy_to(&value, dtype());
    return static_cast<double>(value);
  });
}

void Tensor::copy_to(void* host, DType expected) const {
  begin_reading(*this, expected);
  device().backend().download(host, node_->data(), node_->bytes());
}

const void* Tensor::host_data(DType expected) const {
  begin_reading(*this, expected);
  if (!device().is_host()) fail("data: ", describe(*this), " is on ", device(), "; use to_vector()");
  return node_->data();
}

void* recycle(Tensor& x) {
  const Node& old = x.node();
  if (old.op == Op::leaf && !old.tracked && old.attributes.variable == nullptr && is_sole_owner(x.handle()) &&
      is_sole_owner(old.buffer)) {
    const_cast<Node&>(old).severed = false;
  } else {
    x = wrap(blank(old.shape, old.dtype, old.device));
  }
  return x.handle()->buffer->data();
}

void detail::require_count(size_t values, const Shape& shape) {
  if (static_cast<int64_t>(values) != shape.count())
    fail("tensor: ", values, " values do not fill shape ", shape);
}

std::string describe(const Tensor& x) { return text(x.dtype(), x.shape()); }

NoGrad::NoGrad(bool active) : previous_(no_grad) { no_grad = active; }
NoGrad::~NoGrad() { no_grad = previous_; }
bool NoGrad::active() { return no_grad; }

}  // namespace pullback
