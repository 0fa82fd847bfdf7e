#include <pullback/engine/graph/diagnose.h>
#include <pullback/engine/graph/lower.h>
#include <pullback/engine/graph/trace.h>
#include <pullback/engine/ops/rules.h>
#include <pullback/engine/variable.h>

namespace pullback {

struct Variable::State {
  Tensor live;
  std::string name;
  bool is_parameter;
  std::weak_ptr<const Node> snapshot{};
};

namespace {

void refuse_while_tracing() {
  if (Trace::current() == nullptr) return;
  fail(
      "a Variable, optimiser or generator made inside a compiled function would be made only once; make it "
      "outside");
}

void copy(const Node& from, const Node& to) { to.device.backend().copy(to.data(), from.data(), to.bytes()); }

}  // namespace

Variable::Variable(const Tensor& initial, std::string name, bool is_parameter)
    : state_(std::make_shared<State>(State{initial, std::move(name), is_parameter})) {
  refuse_while_tracing();
  if (is_parameter) rules::require_domain("Variable::parameter", initial, kernels::Domain::real);
  recycle(state_->live);
  copy(initial.node(), live().node());
}

Variable Variable::zeros(const Shape& shape, DType dtype, Device device, std::string name) {
  refuse_while_tracing();
  auto buffer = std::make_shared<Buffer>(device, shape.count() * size_of(dtype));
  if (!device.backend().discard(buffer->data(), buffer->bytes())) {
    buffer.reset();
    buffer = pullback::zeros(shape, dtype, device).node().buffer;
  }
  const Tensor live = wrap({.shape = shape, .dtype = dtype, .device = device, .buffer = buffer});
  return Variable(std::make_shared<State>(State{live, std::move(name), false}));
}

const Tensor& Variable::live() const { return state_->live; }
const Tensor& detail::live(const Variable& variable) { return variable.live(); }
const std::string& Variable::name() const { return state_->name; }
const Shape& Variable::shape() const { return live().shape(); }
DType Variable::dtype() const { return live().dtype(); }
Device Variable::device() const { return live().device(); }
bool Variable::is_parameter() const { return state_->is_parameter; }
void Variable::note_write() const { state_->snapshot.reset(); }

Node Variable::leaf() const {
  return {Op::leaf, shape(),       dtype(), {}, {.label = name(), .variable = state_.get()},
          device(), is_parameter()};
}

Tensor Variable::read() const {
  if (Trace* trace = Trace::current()) return trace->read(*this);
  if (auto snapshot = state_->snapshot.lock()) return Tensor(std::move(snapshot));
  Node node = leaf();
  node.buffer = std::make_shared<Buffer>(device(), node.bytes());
  copy(live().node(), node);
  Tensor snapshot = wrap(std::move(node));
  state_->snapshot = snapshot.handle();
  return snapshot;
}

double Variable::item() const { return Trace::current() != nullptr ? read().item() : live().item(); }

void Variable::assign(const Tensor& value) const {
  if (value.shape() != shape() || value.dtype() != dtype() || value.device() != device()) {
    fail("assign: variable '", name(), "' is ", describe(live()), " on ", device(), ", but the value is ",
         describe(value), " on ", value.device());
  }
  if (Trace* trace = Trace::current()) return trace->assign(*this, value);
  copy(value.node(), live().node());
  note_write();
}

Tensor Variable::read_rows(const Tensor& indices) const { return take_from(shape(), indices); }
void Variable::write_rows(const Tensor& indices, const Tensor& rows) const {
  put_into(shape(), indices, rows);
}

Tensor Variable::read_block(const Tensor& index, int64_t rows) const {
  return take_from(in_blocks_of(rows), index);
}
void Variable::write_block(const Tensor& index, const Tensor& rows) const {
  put_into(in_blocks_of(rows.rank() > 0 ? rows.shape()[0] : 0), index, rows);
}

Shape Variable::in_blocks_of(int64_t rows) const {
  if (rows < 1 || shape().rank() == 0 || shape()[0] % rows != 0)
    fail("variable '", name(), "' is ", shape(), ", which is not made of blocks of ", rows, " rows");
  return shape().replacing(0, 1, {shape()[0] / rows, rows});
}

Tensor Variable::take_from(const Shape& view, const Tensor& indices) const {
  return take(reshape(Trace::current() != nullptr ? stop_gradient(read()) : live(), view), indices, 0);
}

void Variable::put_into(const Shape& view, const Tensor& indices, const Tensor& rows) const {
  const NoGrad constants;
  if (Trace::current() != nullptr)
    return assign(reshape(apply(rules::put(reshape(read(), view), indices, rows)), shape()));
  const Node node = rules::put(reshape(live(), view), indices, rows);
  void* const arguments[] = {live().node().data(), indices.node().data(), rows.node().data(),
                             live().node().data()};
  note_write();
  if (!device().backend().launch(lower(node).kernel, arguments)) report_failure(node);
}

}  // namespace pullback
