#include <numeric>

#include <pullback/kernels/cost.h>
#include <pullback/kernels/fused.h>

namespace pullback::kernels {
namespace {

template <class... Factors>
double product(Factors... factors) {
  return (static_cast<double>(factors) * ...);
}

Cost cost_of(const Map& map) {
  Cost total;
  for (const Term& term : map.terms) {
    if (term.kind == Term::Kind::formula) total.flops += product(map.count);
    if (term.kind != Term::Kind::load) continue;
    double read = product(size_of(term.dtype));
    for (const Axis& axis : term.layout.axes()) read *= axis.stride == 0 ? 1 : product(axis.extent);
    total.bytes += read;
  }
  for (const int term : map.stores) total.bytes += product(map.count, size_of(map.terms[term].dtype));
  return total;
}

Cost cost_of(const Gemm& gemm) {
  const int like_c = 1 + gemm.resume + (gemm.addend == Gemm::Addend::matrix) + gemm.reads_saved();
  const int64_t m = gemm.own_rows(), n = gemm.own_columns();
  const double each = product(m + n, gemm.k) + product(like_c, m, n);
  const double row = gemm.addend == Gemm::Addend::row ? product(n) : 0;
  return {product(2, gemm.batch, m, n, gemm.k),
          product(product(gemm.batch, each) + row, size_of(gemm.dtype))};
}

Cost cost_of(const Reduce& reduce) {
  const auto [outer, length, inner] = reduce.view;
  return {product(outer, length, inner), product(outer, length + 1, inner, size_of(reduce.dtype))};
}

Cost cost_of(const Indexed& indexed) {
  const auto [outer, length, inner] = indexed.view;
  const bool adds = indexed.kind == Indexed::Kind::scatter_add;
  return {adds ? product(outer, indexed.count, inner) : 0,
          product(outer, indexed.count + (adds ? length : indexed.count), inner, size_of(indexed.dtype)) +
              product(indexed.count, size_of(indexed.index_dtype))};
}

Cost cost_of(const IndexedGemm& both) { return cost_of(both.gemm); }

Cost cost_of(const Concatenate& concatenate) {
  const std::vector<int64_t>& widths = concatenate.row_bytes;
  return {0, product(2, concatenate.rows, std::accumulate(widths.begin(), widths.end(), int64_t{0}))};
}

Cost cost_of(const Scan& scan) {
  return {product(2, scan.length, scan.width), product(3, scan.length, scan.width, size_of(scan.dtype))};
}

Cost cost_of(const Cholesky& cholesky) {
  const double elements = product(cholesky.batch, cholesky.n, cholesky.n);
  return {product(elements, cholesky.n) / 3, product(2, elements, size_of(cholesky.dtype))};
}

Cost cost_of(const SolveTriangular& solve) {
  return {product(solve.batch, solve.n, solve.n, solve.columns),
          product(solve.batch, solve.n, solve.n + 2 * solve.columns, size_of(solve.dtype))};
}

Cost cost_of(const Random& random) { return {0, product(random.count, size_of(random.dtype))}; }

Cost cost_of(const CheckFinite& check) { return {0, product(check.count, size_of(check.dtype))}; }

Cost cost_of(const External&) { return {}; }

/// Its values mostly stay in shared memory, so only its arithmetic is known.
Cost cost_of(const Fused& fused) {  // NOLINT(misc-no-recursion)
  Cost all{};
  for (const auto* section : {&fused.steps->body, &fused.steps->tail}) {
    for (const FusedSteps::Step& step : *section) all.flops += cost(step.kernel).flops;
  }
  return all;
}

}  // namespace

Cost cost(const Kernel& kernel) {
  return std::visit([](const auto& alternative) { return cost_of(alternative); }, kernel);
}

}  // namespace pullback::kernels
