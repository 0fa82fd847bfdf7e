#include <pullback/engine/compile/passes.h>

namespace pullback::compiler {
namespace {

using kernels::ElementOp;
using kernels::Gemm;
using kernels::Layout;
using kernels::Map;
using kernels::Term;

/// A term of a map that has not been fused, and so computes one op.
class Expression {
 public:
  /// The step's result. If the step is not a map, this matches nothing.
  explicit Expression(const Step* step) : step_(step) {
    if (const Map* map = step == nullptr ? nullptr : step->as<Map>()) term_ = &map->terms.back();
  }

  bool is(Term::Kind kind) const { return term_ != nullptr && term_->kind == kind; }
  bool is(ElementOp op) const { return is(Term::Kind::formula) && term_->op == op; }
  bool is_literal(double value) const {
    return is(Term::Kind::literal) && term_->bits == detail::bits_as(value, term_->dtype, "literal");
  }
  bool loads(const Layout& layout) const { return is(Term::Kind::load) && term_->layout == layout; }
  bool loads_densely() const { return is(Term::Kind::load) && term_->layout.is_dense(); }
  Reference source() const { return step_->inputs[term_->input]; }

  Expression operator[](int operand) const {
    Expression result = *this;
    result.term_ = &step_->as<Map>()->terms[term_->operands[operand]];
    return result;
  }

 private:
  const Step* step_;
  const Term* term_ = nullptr;
};

class Folder {
 public:
  explicit Folder(Program& program)
      : program_(program), uses_(program.use_counts()), producers_(program.producers()) {}

  void fold(Step& step) {
    if (auto* gemm = std::get_if<Gemm>(&step.kernel)) return fold_transposes(*gemm, step.inputs);
    const Expression root(&step);
    if (root.is(ElementOp::add)) {
      if (!fold_addend(step, root[0], root[1])) fold_addend(step, root[1], root[0]);
    } else if (root.is(ElementOp::relu) || root.is(ElementOp::tanh)) {
      fold_finish(step, root[0], root.is(ElementOp::relu) ? Gemm::Finish::relu : Gemm::Finish::tanh, {});
    } else if (root.is(Term::Kind::where) && root[1].is_literal(0)) {  // where(y == 0, 0, product)
      const Expression dead = expand(root[0]);
      if (dead.is(ElementOp::equal) && dead[0].loads_densely() && dead[1].is_literal(0)) {
        fold_finish(step, root[2], Gemm::Finish::relu_slope, dead[0].source());
      }
    } else if (root.is(ElementOp::multiply)) {  // product * (1 - y * y)
      const Expression slope = expand(root[1]);
      if (!slope.is(ElementOp::subtract) || !slope[0].is_literal(1)) return;
      const Expression squared = expand(slope[1]);
      if (squared.is(ElementOp::multiply) && squared[0].loads_densely() && squared[1].loads_densely() &&
          squared[0].source() == squared[1].source()) {
        fold_finish(step, root[0], Gemm::Finish::tanh_slope, squared[0].source());
      }
    }
  }

 private:
  const Step* producer(const Reference& reference) const {
    const int step = producers_[reference.value];
    return step < 0 || reference.offset != 0 ? nullptr : &program_.steps[step];
  }

  /// The step whose whole output a term loads.
  const Step* producer(const Expression& load) const {
    const bool whole =
        load.loads_densely() && load.loads(Layout::dense(program_.values[load.source().value].count));
    return whole ? producer(load.source()) : nullptr;
  }

  Expression expand(const Expression& load) const { return Expression(producer(load)); }

  /// The product that `load` reads, if nothing else does and its epilogue has room.
  std::optional<Step> open_product(const Expression& load) const {
    const Step* step = producer(load);
    if (step == nullptr || step->as<Gemm>() == nullptr || uses_[load.source().value] != 1)
      return std::nullopt;
    return step->as<Gemm>()->finish == Gemm::Finish::none ? std::optional(*step) : std::nullopt;
  }

  /// The product takes the map's place in the order, where all that it reads is ready.
  void replace(Step& map, Step product, std::optional<Reference> extra) {
    if (extra) {
      product.inputs.push_back(*extra);
      ++uses_[extra->value];
    }
    product.outputs = map.outputs;
    map = std::move(product);
  }

  bool fold_addend(Step& step, const Expression& load, const Expression& addend) {
    std::optional<Step> product = open_product(load);
    if (!product) return false;
    Gemm& gemm = std::get<Gemm>(product->kernel);
    // A bias that was broadcast by a step of its own is still only a row.
    const Layout rows({{gemm.batch * gemm.m, 0}, {gemm.n, 1}});
    const Expression source = expand(addend).loads(rows) ? expand(addend) : addend;
    if (gemm.addend != Gemm::Addend::none || !(source.loads(rows) || source.loads_densely())) return false;
    gemm.addend = source.loads(rows) ? Gemm::Addend::row : Gemm::Addend::matrix;
    replace(step, std::move(*product), source.source());
    return true;
  }

  void fold_finish(Step& step, const Expression& load, Gemm::Finish finish, std::optional<Reference> saved) {
    std::optional<Step> product = open_product(load);
    if (!product) return;
    Gemm& gemm = std::get<Gemm>(product->kernel);
    if (saved && program_.values[saved->value].dtype != gemm.dtype) return;
    gemm.finish = finish;
    replace(step, std::move(*product), saved);
  }

  void fold_transposes(Gemm& gemm, std::vector<Reference>& inputs) {
    const auto fold_operand = [&](Reference& input, bool& flag, int64_t rows, int64_t columns) {
      if (flag) std::swap(rows, columns);
      const Expression copy(producer(input));
      if (!copy.loads(Layout({{gemm.batch, rows * columns}, {rows, 1}, {columns, rows}}))) return;
      input = copy.source();
      ++uses_[input.value];
      flag = !flag;
    };
    if (gemm.n >= Gemm::kNarrow) fold_operand(inputs[0], gemm.transpose_a, gemm.m, gemm.k);
    fold_operand(inputs[1], gemm.transpose_b, gemm.k, gemm.n);
  }

  Program& program_;
  std::vector<int> uses_, producers_;
};

}  // namespace

void fold_into_gemms(Program& program) {
  Folder folder(program);
  for (Step& step : program.steps) folder.fold(step);
  remove_dead_code(program);
}

}  // namespace pullback::compiler
