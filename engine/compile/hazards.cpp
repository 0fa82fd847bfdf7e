#include <algorithm>
#include <numeric>

#include <pullback/engine/compile/hazards.h>

namespace pullback::compiler {
namespace {

using kernels::Interval;

/// All that follows the argument's offset in its value.
constexpr Interval kRest{0, INT64_MAX};

Interval footprint(const kernels::Map& map, int argument) {
  if (argument >= map.inputs) return {0, map.count};
  int64_t count = 0;
  for (const kernels::Term& term : map.terms) {
    if (term.input != argument) continue;
    int64_t last = 0;
    for (const kernels::Axis& axis : term.layout.axes()) last += (axis.extent - 1) * axis.stride;
    count = std::max(count, last + 1);
  }
  return {0, count};
}

Interval footprint(const kernels::Gemm& gemm, int argument) {
  const auto rows_of = [&](int64_t width) -> Interval {
    return {gemm.rows.first * width, gemm.batch * gemm.own_rows() * width};
  };
  if (argument == 0) return gemm.transpose_a ? Interval{0, gemm.batch * gemm.k * gemm.m} : rows_of(gemm.k);
  if (argument == 1) return {0, gemm.batch * gemm.k * gemm.n};
  return argument == 2 && gemm.addend == kernels::Gemm::Addend::row ? Interval{0, gemm.n} : rows_of(gemm.n);
}

/// The elements of an argument that a launch may touch.
Interval footprint(const Step& step, int argument, DType dtype) {
  if (const auto* map = step.as<kernels::Map>()) return footprint(*map, argument);
  if (const auto* gemm = step.as<kernels::Gemm>()) return footprint(*gemm, argument);
  if (const auto* reduce = step.as<kernels::Reduce>())
    return {0, reduce->view.outer * reduce->view.inner * (argument == 0 ? reduce->view.length : 1)};
  if (const auto* take = step.as<kernels::Indexed>();
      take != nullptr && take->kind == kernels::Indexed::Kind::take)
    return argument == 0
               ? kRest
               : Interval{0, take->count * (argument == 1 ? 1 : take->view.outer * take->view.inner)};
  if (const auto* both = step.as<kernels::IndexedGemm>()) {
    const int64_t end = both->offset(argument, both->indexed.view.outer);
    return end > 0 ? Interval{0, end} : kRest;
  }
  if (const auto* concatenate = step.as<kernels::Concatenate>()) {
    const std::vector<int64_t>& widths = concatenate->row_bytes;
    const int64_t bytes =
        argument < std::ssize(widths) ? widths[argument] : std::reduce(widths.begin(), widths.end());
    return {0, concatenate->rows * bytes / size_of(dtype)};
  }
  return kRest;
}

}  // namespace

Hazards::Range Hazards::stretches(const Step& step, size_t argument) {
  const size_t inputs = step.inputs.size();
  const Reference& reference = argument < inputs ? step.inputs[argument] : step.outputs[argument - inputs];
  const Value& value = program_.values[reference.value];
  const Interval touched = footprint(step, static_cast<int>(argument), value.dtype);
  int64_t first = reference.offset + touched.first,
          end = first + std::min(touched.count, value.count - first);
  if (end <= first || value.home == Home::argument || value.home == Home::constant) return {};
  if (argument < inputs && step.part.count == 1) {
    // Or a loop over slices would cut the value into as many stretches, each with as many readers.
    const int64_t grain = value.count / 64 + 1;
    first = first / grain * grain, end = std::min((end + grain - 1) / grain * grain, value.count);
  }
  const auto cut_at = [&](int64_t element) {
    const int64_t offset = element * size_of(value.dtype);
    const Place place = value.home == Home::arena ? Place{value.home, 0, value.place + offset}
                                                  : Place{value.home, value.place, offset};
    return stretches_.try_emplace(place, std::prev(stretches_.upper_bound(place))->second).first;
  };
  return {cut_at(first), cut_at(end)};
}

std::vector<int> Hazards::sources(const Step& step) {
  std::vector<int> tasks;
  for (size_t input = 0; input < step.inputs.size(); ++input) {
    for (const auto& [place, users] : stretches(step, input))
      std::ranges::copy(users.writers, std::back_inserter(tasks));
  }
  return tasks;
}

std::vector<int> Hazards::occupants(const Step& step) {
  std::vector<int> tasks;
  for (size_t output = 0; output < step.outputs.size(); ++output) {
    for (const auto& [place, users] : stretches(step, step.inputs.size() + output)) {
      std::ranges::copy(users.writers, std::back_inserter(tasks));
      std::ranges::copy(users.readers, std::back_inserter(tasks));
    }
  }
  return tasks;
}

void Hazards::add(std::span<const Step> parts, std::span<const int> tasks) {
  const auto for_each_use = [&](bool of_outputs, const auto& f) {
    for (size_t part = 0; part < parts.size(); ++part) {
      const size_t inputs = parts[part].inputs.size(), all = inputs + parts[part].outputs.size();
      for (size_t argument = of_outputs ? inputs : 0; argument < (of_outputs ? all : inputs); ++argument)
        f(stretches(parts[part], argument), tasks[part]);
    }
  };
  for_each_use(false, [](auto read, int task) {
    for (auto& [place, users] : read) {
      if (users.readers.empty() || users.readers.back() != task) users.readers.push_back(task);
    }
  });
  for_each_use(true, [&](auto written, int) {
    if (written.begin() == written.end()) return;
    written.begin()->second = {};
    stretches_.erase(std::next(written.begin()), written.end());
  });
  for_each_use(true, [](auto written, int task) {
    for (auto& [place, users] : written) users.writers.push_back(task);
  });
}

}  // namespace pullback::compiler
