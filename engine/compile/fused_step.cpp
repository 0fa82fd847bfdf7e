#include <algorithm>
#include <map>
#include <numeric>

#include <pullback/engine/compile/fused_step.h>
#include <pullback/kernels/fused.h>

namespace pullback::compiler {
namespace {

using kernels::FusedSteps;
using Operand = FusedSteps::Operand;
using Span = FusedSteps::Span;

constexpr int64_t kOneBlocksWorth = 8192;
/// So that a row's bytes, times the tallest tile's rows, fit in an int.
constexpr int64_t kLongestRow = 1 << 16;

bool is_in_place(const Program& program, const Step& put) {
  const Value &before = program.values[put.inputs[0].value], &after = program.values[put.outputs[0].value];
  return before.home == Home::variable && after.home == Home::variable && before.place == after.place;
}

std::optional<Division> divide_indexed(const Program& program, const Step& step, int64_t rows) {
  const auto& indexed = *step.as<kernels::Indexed>();
  if (indexed.view.length == 0 || indexed.view.inner >= INT32_MAX / 8) return std::nullopt;
  if (indexed.count != 1) return divide(program, step, rows);
  // One index chooses a slice that has all the rows, as a step of a rollout does.
  const int64_t pitch = indexed.view.inner / rows;
  if (indexed.view.outer != 1 || pitch == 0 || pitch * rows != indexed.view.inner) return std::nullopt;
  // The array itself never streams.
  if (indexed.kind == kernels::Indexed::Kind::take) return Division{{pitch, 0}, pitch, {false, true}};
  if (step.is_put() && is_in_place(program, step))
    return Division{{pitch, 0, pitch}, pitch, {false, true, step.inputs[2].offset == 0}};
  return std::nullopt;
}

std::optional<Division> divide_any_length(const Program& program, const Step& step, int64_t rows) {
  if (step.as<kernels::Indexed>() != nullptr) return divide_indexed(program, step, rows);
  if (const auto* gemm = step.as<kernels::Gemm>()) {
    const bool has_epilogue = gemm->inputs() > 2 || gemm->finish != kernels::Gemm::Finish::none;
    if (gemm->dtype != DType::float32 || gemm->precision != Precision::float32 ||
        (gemm->transpose_a && has_epilogue))
      return std::nullopt;
  } else if (const auto* reduce = step.as<kernels::Reduce>()) {
    const auto [outer, length, inner] = reduce->view;
    if (size_of(reduce->dtype) == 1 || length * inner == 0) return std::nullopt;
    const bool is_float_sum = reduce->kind == kernels::Reduce::Kind::sum && reduce->dtype == DType::float32;
    if (outer == 1)
      return is_float_sum && length % rows == 0 ? std::optional(Division{{length / rows * inner}})
                                                : std::nullopt;
  } else if (const auto* check = step.as<kernels::CheckFinite>()) {
    return check->count > 0 && check->count % rows == 0 ? std::optional(Division{{check->count / rows}})
                                                        : std::nullopt;
  } else if (const auto* external = step.as<kernels::External>()) {
    if (external->block_launcher == nullptr || external->rows != rows) return std::nullopt;
    const auto pitch = [&](const Reference& operand) { return program.values[operand.value].count / rows; };
    return Division{{pitch(step.inputs[0]), pitch(step.inputs[1])}, pitch(step.outputs[0])};
  }
  return divide(program, step, rows);
}

class FusedBuilder {
 public:
  FusedBuilder(const Program& program, int64_t rows, bool repeats)
      : program_(program), steps_{rows, repeats} {}

  /// `escapes` says whether anything after the body reads a value.
  void add_to_body(const Fusion::Member& member, const std::function<bool(int)>& escapes) {
    const auto& [step, division] = member;
    const bool is_sum = division && division->output_pitch == 0 && !step.is_check();
    FusedSteps::Step fused = begin(step, is_sum ? Span::sum : division ? Span::rows : Span::whole);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const int64_t pitch = division ? division->input_pitch[i] : 0;
      fused.inputs.push_back(step.as<kernels::Gemm>() != nullptr ? for_product(step, i, pitch)
                                                                 : reading(step.inputs[i], pitch));
    }
    if (auto* gemm = std::get_if<kernels::Gemm>(&fused.kernel)) gemm->transpose_b = false;
    const int64_t pitch = division ? division->output_pitch : 0;
    fused.commits = step.is_put();
    for (const Reference& output : step.outputs)
      fused.outputs.push_back(step.is_put() ? argument(output, pitch, true)
                                            : local_of_[output.value] = add_local(output.value, pitch));
    (division || steps_.repeats ? steps_.body : steps_.before).push_back(fused);

    for (const Reference& output : step.outputs) {
      if (is_sum) {
        steps_.sums.push_back({local_of_[output.value].local, argument(output, 0, true).argument});
      } else if (!step.is_put() && escapes(output.value)) {
        steps_.body.push_back(
            copy(output.value, pitch, local_of_[output.value], argument(output, pitch, true)));
      }
    }
  }

  void add_to_tail(const Step& step) {
    FusedSteps::Step fused = begin(step, Span::whole);
    for (const Reference& input : step.inputs) fused.inputs.push_back(argument(input, 0, false));
    for (const Reference& output : step.outputs) {
      fused.outputs.push_back(argument(output, 0, true));
      fused.commits |= program_.values[output.value].home == Home::variable;
    }
    steps_.tail.push_back(std::move(fused));
  }

  /// Keeps a variable in shared memory from turn to turn. These come before and after the body's steps.
  void begin_carrying(const Assignment& assignment, int64_t pitch) {
    const Operand kept = local_of_[assignment.old_value] = add_local(assignment.old_value, pitch);
    steps_.before.push_back(
        copy(assignment.value, pitch, argument({assignment.old_value}, pitch, false), kept));
  }
  void end_carrying(const Assignment& assignment, int64_t pitch, int destination) {
    const Operand kept = local_of_.at(assignment.old_value);
    steps_.body.push_back(copy(assignment.value, pitch, local_of_.at(assignment.value), kept));
    steps_.after.push_back(copy(assignment.value, pitch, kept, argument({destination}, pitch, true)));
  }

  /// A launch takes its inputs first.
  Step finish() {
    std::vector<int> numbers(arguments_.size());
    for (const bool is_written : {false, true}) {
      for (size_t i = 0; i < arguments_.size(); ++i) {
        if (arguments_[i].is_written != is_written) continue;
        numbers[i] = steps_.arguments++;
        (is_written ? result_.outputs : result_.inputs).push_back({arguments_[i].value});
      }
    }
    for (auto* section : {&steps_.before, &steps_.body, &steps_.after, &steps_.tail}) {
      for (FusedSteps::Step& step : *section) {
        for (auto* operands : {&step.inputs, &step.outputs}) {
          for (Operand& operand : *operands)
            operand.argument = operand.local < 0 ? numbers[operand.argument] : -1;
        }
      }
    }
    for (FusedSteps::Sum& sum : steps_.sums) sum.argument = numbers[sum.argument];
    result_.kernel = kernels::Fused{std::make_shared<const FusedSteps>(std::move(steps_))};
    return std::move(result_);
  }

 private:
  struct Argument {
    int value;
    bool is_written;
  };

  int64_t bytes(int value, int64_t count) const { return count * size_of(program_.values[value].dtype); }

  FusedSteps::Step begin(const Step& step, Span span) {
    result_.fused.push_back(step);
    return {step.kernel, span, {}, {}, step.number};
  }

  /// All the values that live in one variable are one argument.
  Operand argument(const Reference& reference, int64_t pitch, bool writes) {
    const auto [entry, is_new] =
        argument_of_.emplace(program_.storage_of(reference.value), arguments_.size());
    if (is_new) arguments_.push_back({reference.value, false});
    arguments_[entry->second].is_written |= writes;
    return {entry->second, -1, bytes(reference.value, reference.offset), bytes(reference.value, pitch)};
  }

  Operand add_local(int value, int64_t pitch) {
    return add_local(bytes(value, pitch > 0 ? pitch : program_.values[value].count), pitch > 0);
  }
  Operand add_local(int64_t size, bool is_per_row) {
    steps_.locals.push_back({size, is_per_row});
    return {.local = static_cast<int>(steps_.locals.size()) - 1};
  }

  Operand reading(const Reference& input, int64_t pitch) {
    const auto found = local_of_.find(input.value);
    if (found == local_of_.end()) return argument(input, pitch, false);
    const int local = found->second.local;
    return {-1, local, bytes(input.value, input.offset),
            steps_.locals[local].is_per_row ? 0 : bytes(input.value, pitch)};
  }

  FusedSteps::Step copy(int value, int64_t pitch, const Operand& from, const Operand& to) const {
    const auto& [dtype, count, home, place] = program_.values[value];
    return {kernels::copy_kernel(dtype, count, kernels::Layout::dense(count)),
            pitch > 0 ? Span::rows : Span::whole,
            {from},
            {to}};
  }

  /// Copies an operand to shared memory, unless it is there in the right form.
  Operand for_product(const Step& step, size_t input, int64_t pitch) {
    const auto& gemm = *step.as<kernels::Gemm>();
    const Reference& source = step.inputs[input];
    const bool turns = input == 1 && gemm.transpose_b && gemm.n > 1 && gemm.k > 1;
    const Operand from = reading(source, pitch);
    if (from.local >= 0 && from.offset == 0 && from.pitch == 0 && !turns) return from;

    const int64_t count = pitch > 0 ? pitch * steps_.rows : input == 1 ? gemm.k * gemm.n : gemm.n;
    const auto [entry, is_new] = staged_.try_emplace({source, pitch, count, turns ? gemm.k : 0});
    if (!is_new) return entry->second;
    entry->second = add_local(bytes(source.value, pitch > 0 ? pitch : count), pitch > 0);
    const kernels::Layout layout =
        turns ? kernels::Layout({{gemm.k, 1}, {gemm.n, gemm.k}}) : kernels::Layout::dense(count);
    (pitch > 0 || (from.local >= 0 && steps_.repeats) ? steps_.body : steps_.before)
        .push_back({kernels::copy_kernel(gemm.dtype, count, layout),
                    pitch > 0 ? Span::rows : Span::whole,
                    {from},
                    {entry->second}});
    return entry->second;
  }

  const Program& program_;
  FusedSteps steps_;
  Step result_;
  std::vector<Argument> arguments_;
  std::map<int64_t, int> argument_of_;
  std::map<int, Operand> local_of_;
  std::map<std::tuple<Reference, int64_t, int64_t, int64_t>, Operand> staged_;
};

}  // namespace

std::optional<Division> divide_among_blocks(const Program& program, const Step& step, int64_t rows) {
  std::optional<Division> division = divide_any_length(program, step, rows);
  const auto is_long = [](int64_t pitch) { return pitch > kLongestRow; };
  if (division && (is_long(division->output_pitch) || std::ranges::any_of(division->input_pitch, is_long)))
    return std::nullopt;
  return division;
}

bool suits_one_block(const Program& program, const Step& step) {
  const auto is_small = [](int64_t count) { return count > 0 && count <= kOneBlocksWorth; };
  if (const auto* map = step.as<kernels::Map>()) return is_small(map->count);
  if (const auto* check = step.as<kernels::CheckFinite>()) return is_small(check->count);
  if (const auto* reduce = step.as<kernels::Reduce>())
    return size_of(reduce->dtype) > 1 &&
           is_small(reduce->view.outer * reduce->view.length * reduce->view.inner);
  if (const auto* random = step.as<kernels::Random>())
    return random->kind == kernels::Random::Kind::uniform && random->dtype != DType::float64 &&
           is_small(random->count);
  if (step.as<kernels::Concatenate>() != nullptr)
    return step.inputs.size() <= 32 && is_small(program.values[step.outputs[0].value].count);
  const auto* indexed = step.as<kernels::Indexed>();
  if (indexed == nullptr || indexed->view.outer != 1 || indexed->view.length == 0 ||
      !is_small(indexed->count * indexed->view.inner))
    return false;
  // Each thread of a put looks through the later indices for a repeat of its own.
  return indexed->kind == kernels::Indexed::Kind::take ||
         (step.is_put() && indexed->count <= 128 && is_in_place(program, step));
}

Step fused_step(const Program& program, const Fusion& fusion, const std::vector<int>& uses) {
  std::map<int, int> inside;
  for (const Fusion::Member& member : fusion.body) {
    for (const Reference& input : member.step.inputs) ++inside[input.value];
  }
  FusedBuilder builder(program, fusion.rows, /*repeats=*/false);
  for (const Fusion::Member& member : fusion.body)
    builder.add_to_body(member, [&](int value) { return uses[value] > inside[value]; });
  for (const Step& step : fusion.tail) builder.add_to_tail(step);
  return builder.finish();
}

std::vector<Step> repeating_steps(Program& program, const Fusion& fusion) {
  FusedBuilder builder(program, fusion.rows, /*repeats=*/true);
  std::vector<std::pair<Assignment, int64_t>> carried;
  for (const auto& [step, division] : fusion.body) {
    for (const Assignment& assignment : program.assignments) {
      if (step.is_put() || std::ranges::count(step.outputs, assignment.value, &Reference::value) == 0)
        continue;
      builder.begin_carrying(assignment,
                             carried.emplace_back(assignment, division ? division->output_pitch : 0).second);
    }
  }
  for (const Fusion::Member& member : fusion.body) builder.add_to_body(member, [](int) { return false; });
  std::vector<Step> steps(1);
  for (const auto& [assignment, pitch] : carried) {
    const auto [dtype, count, home, place] = program.values[assignment.value];
    const int last = program.add_value({dtype, count});
    builder.end_carrying(assignment, pitch, last);
    steps.push_back(
        {kernels::copy_kernel(dtype, count, kernels::Layout::dense(count)), {{last}}, {{assignment.value}}});
  }
  steps[0] = builder.finish();
  for (Step& step : steps) step.number = static_cast<int>(program.steps.size());
  return steps;
}

}  // namespace pullback::compiler
