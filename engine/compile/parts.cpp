#include <algorithm>
#include <numeric>
#include <utility>

#include <pullback/engine/compile/passes.h>
#include <pullback/engine/compile/rows.h>
#include <pullback/engine/compile/schedule.h>
#include <pullback/kernels/cost.h>

namespace pullback::compiler {
namespace {

using kernels::Gemm;
using kernels::Interval;
using kernels::Reduce;

/// A part of a product has at least these. With fewer it would mostly be reading its operands.
constexpr int64_t kLeastRows = 32, kLeastColumns = 64;

/// One of `count` pieces of `total`, as equal as whole units allow.
Interval piece(int64_t index, int64_t count, int64_t total, int64_t unit) {
  const auto edge = [=](int64_t i) {
    return i == count ? total : (total * i / count + unit / 2) / unit * unit;
  };
  return {edge(index), edge(index + 1) - edge(index)};
}

class Partitioner {
 public:
  explicit Partitioner(Program& program) : program_(program) {}

  void add(const Step& step) {
    const int64_t most = most_parts(step);
    const auto* gemm = step.as<Gemm>();
    const auto* reduce = step.as<Reduce>();
    if (most == 1) {
      steps_.push_back(step);
    } else if (gemm != nullptr) {
      gemm->batch > 1 ? by_matrices(step, *gemm, most) : by_tiles_or_turns(step, *gemm, most);
    } else if (const auto* both = step.as<kernels::IndexedGemm>()) {
      by_outers(step, *both, most);
    } else if (reduce != nullptr && reduce->view.outer == 1) {
      reduce->view.inner == 1 ? by_halves(step, *reduce, most)
                              : by_rows(step, most, reduce->view.length, Reduce::kRun);
    } else {
      const int64_t rows = rows_of(step);
      // Whole cache lines, where the rows are short.
      by_rows(step, most, rows, rows >= 64 * most ? 16 : 1);
    }
  }

  std::vector<Step> finish() { return std::move(steps_); }

 private:
  /// Even a cheap step is cut like its neighbours if its values are large, so that they stay in their caches.
  int64_t most_parts(const Step& step) const {
    constexpr double kLeastPartSeconds = 10e-6;
    const kernels::Cost cost = kernels::cost(step.kernel);
    int64_t largest = 0;
    for (const auto* references : {&step.inputs, &step.outputs}) {
      for (const Reference& reference : *references)
        largest = std::max(largest, program_.values[reference.value].bytes());
    }
    const double by_size = std::min(static_cast<double>(largest), cost.bytes) / kLeastPartBytes;
    const double by_time = estimated_seconds(program_, step) / kLeastPartSeconds;
    return static_cast<int64_t>(std::clamp<double>(std::max(by_size, by_time), 1, program_.threads));
  }

  /// The finest division of a step that is not a product, or 1.
  static int64_t rows_of(const Step& step) {
    if (const auto* reduce = step.as<Reduce>()) return reduce->view.outer;
    if (const auto* indexed = step.as<kernels::Indexed>()) return indexed->count;
    if (const auto* concatenate = step.as<kernels::Concatenate>()) return concatenate->rows;
    const auto* map = step.as<kernels::Map>();
    if (map == nullptr) return 1;
    int64_t rows = map->count;
    for (const kernels::Term& term : map->terms) {
      if (!term.layout.axes().empty()) rows = std::gcd(rows, term.layout.axes()[0].extent);
    }
    return rows;
  }

  void add_part(Step step, int64_t index, int64_t count, bool follows = false) {
    step.part = {static_cast<int>(index), static_cast<int>(count), follows};
    steps_.push_back(std::move(step));
  }

  /// The parts of a sum over the rows take turns, each on the thread that has those rows.
  void by_rows(const Step& step, int64_t most, int64_t rows, int64_t unit) {
    const int64_t count = std::min(most, rows / unit);
    const std::optional<Division> division = count > 1 ? divide(program_, step, rows) : std::nullopt;
    if (!division) return steps_.push_back(step);
    for (int64_t index = 0; index < count; ++index) {
      const auto [first, length] = piece(index, count, rows, unit);
      add_part(some_rows(program_, step, first, first + length, rows), index, count,
               division->output_pitch == 0);
    }
  }

  void by_matrices(const Step& step, const Gemm& gemm, int64_t most) {
    const int64_t count = std::min(most, gemm.batch);
    for (int64_t index = 0; index < count; ++index) {
      const auto [first, length] = piece(index, count, gemm.batch, 1);
      Step part = step;
      std::get<Gemm>(part.kernel).batch = length;
      part.inputs[0].offset += first * gemm.m * gemm.k;
      part.inputs[1].offset += first * gemm.k * gemm.n;
      for (size_t input = gemm.addend == Gemm::Addend::row ? 3 : 2; input < part.inputs.size(); ++input)
        part.inputs[input].offset += first * gemm.m * gemm.n;
      part.outputs[0].offset += first * gemm.m * gemm.n;
      add_part(std::move(part), index, count);
    }
  }

  void by_outers(const Step& step, const kernels::IndexedGemm& both, int64_t most) {
    const bool by_matrix = both.gemm.batch > 1 || both.gemm.transpose_a;
    const int64_t unit = by_matrix ? both.outers_in_matrix() : 1, units = both.indexed.view.outer / unit;
    const int64_t count = std::min(most, units);
    for (int64_t index = 0; index < count; ++index) {
      const auto [first, length] = piece(index, count, units, 1);
      Step part = step;
      auto& [indexed, gemm] = std::get<kernels::IndexedGemm>(part.kernel);
      indexed.view.outer = length * unit;
      by_matrix ? gemm.batch = length : gemm.m = length * both.rows_in_outer();
      for (int input = 0; input <= gemm.inputs(); ++input)
        part.inputs[input].offset += both.offset(input, first * unit);
      part.outputs[0].offset += both.offset(gemm.inputs() + 1, first * unit);
      add_part(std::move(part), index, count);
    }
  }

  /// A weight's gradient sums over rows that other threads hold. Either those rows come to each tile, or the
  /// sums go to each thread in turn. That moves less if they are few, but many threads would wait.
  void by_tiles_or_turns(const Step& step, const Gemm& gemm, int64_t most) {
    const int64_t m = gemm.m, n = gemm.n;
    const bool is_thin = m < kLeastRows || n < Gemm::kNarrow;
    const bool moves_less = program_.threads <= 4 && 4 * m * n <= gemm.k * (m + n);
    if (gemm.transpose_a && !gemm.transpose_b && (is_thin || moves_less) && gemm.k >= 2 * Reduce::kRun)
      return by_rows(step, most, gemm.k, Reduce::kRun / 2);
    by_tiles(step, gemm, most);
  }

  /// The grid with the most tiles, and of those the one whose tiles read least. Rows count double, since the
  /// steps before and after are cut by rows.
  void by_tiles(const Step& step, const Gemm& gemm, int64_t most) {
    const int64_t least_rows = gemm.transpose_a ? kLeastRows / 2 : kLeastRows;
    int64_t down = 1, across = 1;
    const auto merit = [&](int64_t rows, int64_t columns) {
      return std::pair(rows * columns, -(2 * gemm.m / rows + gemm.n / columns));
    };
    for (int64_t rows = 1; rows <= std::clamp<int64_t>(gemm.m / least_rows, 1, most); ++rows) {
      const int64_t columns = std::clamp<int64_t>(gemm.n / kLeastColumns, 1, most / rows);
      if (merit(rows, columns) >= merit(down, across)) down = rows, across = columns;
    }
    for (int64_t index = 0; index < down * across; ++index) {
      Step part = step;
      std::get<Gemm>(part.kernel).rows = piece(index / across, down, gemm.m, gemm.m >= 64 * down ? 16 : 4);
      std::get<Gemm>(part.kernel).columns = piece(index % across, across, gemm.n, 16);
      add_part(std::move(part), index, down * across);
    }
  }

  /// A long run is cut where its kernel would cut it, and the results are combined in the same pairs.
  void by_halves(const Step& step, const Reduce& reduce, int64_t most) {
    std::vector<Interval> runs{{0, reduce.view.length}};
    while (2 * std::ssize(runs) <= most &&
           Reduce::first_half(runs[0].count) > 0) {  // The first is the shortest.
      std::vector<Interval> halves;
      for (const auto [first, length] : runs) {
        const int64_t half = Reduce::first_half(length);
        halves.insert(halves.end(), {{first, half}, {first + half, length - half}});
      }
      runs = std::move(halves);
    }
    int64_t count = std::ssize(runs);
    const auto results = [&](int64_t size) {
      return size == 1 ? step.outputs[0] : Reference{program_.add_value({reduce.dtype, size})};
    };
    Reference totals = results(count);
    for (int64_t index = 0; index < count; ++index) {
      add_part({Reduce{reduce.kind, reduce.dtype, {1, runs[index].count, 1}},
                {{step.inputs[0].value, step.inputs[0].offset + runs[index].first}},
                {{totals.value, totals.offset + index}}},
               index, count);
    }
    while ((count /= 2) > 0) {
      const Reference pairs = std::exchange(totals, results(count));
      steps_.push_back({Reduce{reduce.kind, reduce.dtype, {count, 2, 1}}, {pairs}, {totals}});
    }
  }

  Program& program_;
  std::vector<Step> steps_;
};

}  // namespace

void split_into_parts(Program& program) {
  if (program.threads == 1) return;
  Partitioner partitioner(program);
  for (const Step& step : program.steps) partitioner.add(step);
  program.steps = partitioner.finish();
}

}  // namespace pullback::compiler
