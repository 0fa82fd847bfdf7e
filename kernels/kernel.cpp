#include <cstring>
#include <ostream>

#include <pullback/kernels/fused.h>
#include <pullback/kernels/kernel.h>

namespace pullback::kernels {

Layout::Layout(const std::vector<Axis>& axes) {
  for (const Axis& axis : axes) {
    if (axis.extent == 1) continue;
    if (!axes_.empty() && axes_.back().stride == axis.extent * axis.stride) {
      axes_.back() = {axes_.back().extent * axis.extent, axis.stride};
    } else {
      axes_.push_back(axis);
    }
  }
}

int64_t IndexedGemm::offset(int argument, int64_t outer) const {
  const int64_t matrix = outer / outers_in_matrix(), row = outer * rows_in_outer();
  if (argument == (takes() ? 0 : gemm.inputs() + 1)) return outer * indexed.view.length * indexed.view.inner;
  if (argument == 0) return row * gemm.k;
  if (argument == 1) return gemm.transpose_a ? row * gemm.n : matrix * gemm.k * gemm.n;
  if (argument == gemm.inputs() || (argument == 2 && gemm.addend == Gemm::Addend::row)) return 0;
  return gemm.transpose_a ? matrix * gemm.m * gemm.n : row * gemm.n;
}

Map copy_kernel(DType dtype, int64_t count, Layout layout) {
  const Term load{.kind = Term::Kind::load, .dtype = dtype, .input = 0, .layout = std::move(layout)};
  return {.count = count, .inputs = 1, .terms = {load}, .stores = {0}};
}

namespace {

template <class Enum>
const char* pick(Enum value, std::initializer_list<const char*> names) {
  return names.begin()[static_cast<int>(value)];
}

std::ostream& operator<<(std::ostream& out, const AxisView& view) {
  return out << view.outer << 'x' << view.length << 'x' << view.inner;
}

void print(std::ostream& out, const Term& term) {
  switch (term.kind) {
    case Term::Kind::load:
      out << "in" << term.input;
      if (term.layout.is_dense()) return;
      for (const Axis& axis : term.layout.axes()) out << '[' << axis.extent << " by " << axis.stride << ']';
      return;
    case Term::Kind::literal:
      return with_type(term.dtype, [&](auto value) {
        std::memcpy(&value, &term.bits, sizeof value);
        out << +value;
      });
    case Term::Kind::formula: out << info(term.op).name; break;
    case Term::Kind::cast: out << name_of(term.dtype); break;
    case Term::Kind::where: out << "where"; break;
  }
  for (const int operand : term.operands) {
    if (operand >= 0) out << " t" << operand;
  }
}

void print(std::ostream& out, const Map& map) {
  out << "map " << map.count << " {";
  for (size_t i = 0; i < map.terms.size(); ++i) {
    out << " t" << i << " = ";
    print(out, map.terms[i]);
    out << ';';
  }
  out << " store";
  for (const int term : map.stores) out << " t" << term;
  out << " }";
}

void print(std::ostream& out, const Gemm& gemm) {
  out << "gemm ";
  if (gemm.batch != 1) out << gemm.batch << " of ";
  out << gemm.own_rows() << 'x' << gemm.own_columns() << 'x' << gemm.k << ' ' << "NT"[gemm.transpose_a]
      << "NT"[gemm.transpose_b] << pick(gemm.precision, {"", " bfloat16"}) << (gemm.resume ? " resume" : "")
      << pick(gemm.addend, {"", " +row", " +matrix"})
      << pick(gemm.finish, {"", " relu", " tanh", " relu_slope", " tanh_slope"});
}

void print(std::ostream& out, const Reduce& reduce) {
  out << pick(reduce.kind, {"sum ", "max "}) << reduce.view << (reduce.resume ? " resume" : "");
}

void print(std::ostream& out, const Indexed& indexed) {
  out << pick(indexed.kind, {"take ", "scatter_add ", "put "}) << indexed.count << " of " << indexed.view;
}

void print(std::ostream& out, const IndexedGemm& both) {
  print(out, both.gemm);
  out << (both.takes() ? " of take " : " into scatter_add ") << both.indexed.count << 'x'
      << both.indexed.view.inner;
}

void print(std::ostream& out, const Concatenate& concatenate) { out << "concatenate " << concatenate.rows; }

void print(std::ostream& out, const Scan& scan) {
  out << "scan " << scan.length << 'x' << scan.width << (scan.reverse ? " reverse" : "");
}

void print(std::ostream& out, const Cholesky& cholesky) {
  out << "cholesky " << cholesky.batch << " of " << cholesky.n << 'x' << cholesky.n;
}

void print(std::ostream& out, const SolveTriangular& solve) {
  out << "solve_triangular " << solve.batch << " of " << solve.n << 'x' << solve.columns
      << (solve.transposed ? " transposed" : "");
}

void print(std::ostream& out, const Random& random) {
  out << pick(random.kind, {"uniform ", "permutation "}) << random.count;
}

void print(std::ostream& out, const CheckFinite& check) { out << "check_finite " << check.count; }

void print(std::ostream& out, const External& external) { out << external.name; }

void print(std::ostream& out, const Fused& fused) {
  const FusedSteps& steps = *fused.steps;
  out << (steps.repeats ? "fused loop of " : "fused ") << steps.body.size() << " steps on " << steps.rows
      << " rows, then " << steps.tail.size();
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Kernel& kernel) {
  std::visit([&](const auto& alternative) { print(out, alternative); }, kernel);
  return out;
}

}  // namespace pullback::kernels
