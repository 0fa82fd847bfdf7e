#include <utility>

#include <pullback/engine/compile/rows.h>

namespace pullback::compiler {
namespace {

using kernels::Axis;
using kernels::Concatenate;
using kernels::Gemm;
using kernels::Indexed;
using kernels::Layout;
using kernels::Map;
using kernels::Reduce;
using kernels::Term;

std::optional<Division> divide(const Gemm& gemm, const Step& step, int64_t rows) {
  if (gemm.batch != 1 || gemm.m * gemm.n * gemm.k == 0) return std::nullopt;
  Division division{std::vector<int64_t>(step.inputs.size())};
  if (gemm.transpose_a) {
    if (gemm.k != rows || gemm.transpose_b) return std::nullopt;
    division.input_pitch[0] = gemm.m;
    division.input_pitch[1] = gemm.n;
    return division;
  }
  if (gemm.m != rows) return std::nullopt;
  division.input_pitch[0] = gemm.k;
  if (gemm.addend == Gemm::Addend::matrix) division.input_pitch[2] = gemm.n;
  if (gemm.reads_saved()) division.input_pitch.back() = gemm.n;
  division.output_pitch = gemm.n;
  return division;
}

std::optional<Division> divide(const Reduce& reduce, const Step&, int64_t rows) {
  const auto [outer, length, inner] = reduce.view;
  if (outer * length * inner == 0) return std::nullopt;
  if (outer % rows == 0) return Division{{outer / rows * length * inner}, outer / rows * inner};
  if (outer == 1 && length == rows && inner > 1) return Division{{inner}};
  return std::nullopt;
}

std::optional<Division> divide(const Map& map, const Step& step, int64_t rows) {
  if (map.count == 0 || map.count % rows != 0) return std::nullopt;
  Division division{std::vector<int64_t>(map.inputs, -1), map.count / rows,
                    std::vector<bool>(map.inputs, true)};
  for (const Term& term : map.terms) {
    if (term.kind != Term::Kind::load) continue;
    const std::vector<Axis>& axes = term.layout.axes();
    if (axes[0].extent % rows != 0) return std::nullopt;
    const int64_t pitch = axes[0].extent / rows * axes[0].stride;
    const int64_t earlier = std::exchange(division.input_pitch[term.input], pitch);
    if (earlier >= 0 && earlier != pitch) return std::nullopt;
    int64_t farthest = step.inputs[term.input].offset + pitch - axes[0].stride;
    for (size_t axis = 1; axis < axes.size(); ++axis) farthest += (axes[axis].extent - 1) * axes[axis].stride;
    if (farthest >= pitch) division.stays_in_row[term.input] = false;
  }
  return division;
}

std::optional<Division> divide(const Indexed& indexed, int64_t rows) {
  const bool takes_rows =
      indexed.kind == Indexed::Kind::take && indexed.view.outer == 1 && indexed.count == rows;
  if (!takes_rows || indexed.view.inner == 0) return std::nullopt;
  return Division{{0, 1}, indexed.view.inner};
}

std::optional<Division> divide(const Concatenate& concatenate, DType dtype, int64_t rows) {
  if (concatenate.rows != rows) return std::nullopt;
  Division division;
  for (const int64_t bytes : concatenate.row_bytes) {
    if (bytes == 0) return std::nullopt;
    division.output_pitch += division.input_pitch.emplace_back(bytes / size_of(dtype));
  }
  return division;
}

void narrow(kernels::Kernel& kernel, int64_t begin, int64_t end, int64_t rows) {
  const auto scale = [=](int64_t& extent) { extent = extent / rows * (end - begin); };
  if (auto* gemm = std::get_if<Gemm>(&kernel)) {
    scale(gemm->transpose_a ? gemm->k : gemm->m);
    gemm->resume = gemm->resume || (gemm->transpose_a && begin > 0);
    if (gemm->transpose_a && end < rows) gemm->addend = Gemm::Addend::none, gemm->finish = Gemm::Finish::none;
  } else if (auto* reduce = std::get_if<Reduce>(&kernel)) {
    const bool over_rows = reduce->view.outer == 1;
    scale(over_rows ? reduce->view.length : reduce->view.outer);
    reduce->resume = reduce->resume || (over_rows && begin > 0);
  } else if (auto* take = std::get_if<Indexed>(&kernel)) {
    scale(take->count);
  } else if (auto* concatenate = std::get_if<Concatenate>(&kernel)) {
    scale(concatenate->rows);
  } else {
    Map& map = std::get<Map>(kernel);
    scale(map.count);
    for (Term& term : map.terms) {
      if (term.kind != Term::Kind::load) continue;
      std::vector<Axis> axes = term.layout.axes();
      scale(axes[0].extent);
      term.layout = Layout(axes);
    }
  }
}

}  // namespace

std::optional<Division> divide(const Program& program, const Step& step, int64_t rows) {
  if (const auto* gemm = step.as<Gemm>()) return divide(*gemm, step, rows);
  if (const auto* reduce = step.as<Reduce>()) return divide(*reduce, step, rows);
  if (const auto* map = step.as<Map>()) return divide(*map, step, rows);
  if (const auto* indexed = step.as<Indexed>()) return divide(*indexed, rows);
  if (const auto* concatenate = step.as<Concatenate>())
    return divide(*concatenate, program.values[step.outputs[0].value].dtype, rows);
  return std::nullopt;
}

bool streams(const Division& written, const Division& read, const Step& step, size_t input) {
  const bool in_row = read.stays_in_row.empty() ? step.inputs[input].offset == 0 : read.stays_in_row[input];
  return in_row && written.output_pitch > 0 && written.output_pitch == read.input_pitch[input];
}

Step some_rows(const Program& program, const Step& step, int64_t begin, int64_t end, int64_t rows) {
  const Division division = divide(program, step, rows).value();
  Step some = step;
  narrow(some.kernel, begin, end, rows);
  for (size_t i = 0; i < some.inputs.size(); ++i) some.inputs[i].offset += begin * division.input_pitch[i];
  for (Reference& output : some.outputs) output.offset += begin * division.output_pitch;
  if (const Gemm* gemm = some.as<Gemm>()) some.inputs.resize(gemm->inputs());
  return some;
}

}  // namespace pullback::compiler
