// Products in every transpose, with a layer's epilogues, and up the ladder.
#include <cmath>

#include <pullback/bench/harness/checks.h>
#include <pullback/bench/harness/launch.h>
#include <pullback/bench/rows/rows.h>
#include <pullback/engine/ops.h>

namespace pullback::bench {
namespace {

using kernels::Gemm;

struct Form {
  const char* name;
  bool transpose_a, transpose_b;
  Gemm::Addend addend = Gemm::Addend::none;
  Gemm::Finish finish = Gemm::Finish::none;
  bool after_relu = false;  ///< Half of a is 0
};

constexpr Form kForms[] = {
    {"NN", false, false},
    {"NT", false, true},
    {"TN", true, false},
    {"TT", true, true},
    {"NN_bias_relu", false, false, Gemm::Addend::row, Gemm::Finish::relu},
    {"NN_bias_tanh", false, false, Gemm::Addend::row, Gemm::Finish::tanh},
    {"NT_relu_slope", false, true, Gemm::Addend::none, Gemm::Finish::relu_slope},
    {"NN_half_zeros", false, false, Gemm::Addend::none, Gemm::Finish::none, true},
    {"TN_half_zeros", true, false, Gemm::Addend::none, Gemm::Finish::none, true},
};

/// The tests' reference is too slow for these sizes.
Numbers plain_gemm(const Gemm& gemm, const std::vector<Tensor>& inputs) {
  const int64_t m = gemm.m, n = gemm.n, k = gemm.k;
  const Numbers a = numbers(inputs[0]), stored = numbers(inputs[1]);
  Numbers b(k * n), c(m * n);
  for (int64_t at = 0; at < k * n; ++at) b[at] = stored[gemm.transpose_b ? at % n * k + at / n : at];
  for (int64_t row = 0; row < m; ++row) {
    for (int64_t i = 0; i < k; ++i) {
      const double from_a = a[gemm.transpose_a ? i * m + row : row * k + i];
      for (int64_t column = 0; column < n; ++column) c[row * n + column] += from_a * b[i * n + column];
    }
  }
  if (gemm.finish == Gemm::Finish::none) return c;
  const Numbers third = numbers(inputs[2]);
  for (int64_t at = 0; at < m * n; ++at) {
    if (gemm.reads_saved()) {
      c[at] = third[at] == 0 ? 0 : c[at];
    } else {
      const double sum = c[at] + third[at % n];
      c[at] = gemm.finish == Gemm::Finish::relu ? std::max(sum, 0.0) : std::tanh(sum);
    }
  }
  return c;
}

/// Contenders that follow each other have the same inputs, and so can share a slow reference.
const Numbers& expected_product(const Gemm& gemm, bool after_relu, const std::vector<Tensor>& inputs) {
  static std::pair<std::pair<Gemm, bool>, Numbers> last;
  if (const std::pair key(gemm, after_relu); last.first != key) last = {key, plain_gemm(gemm, inputs)};
  return last.second;
}

Trial gemm_trial(Device device, const Gemm& gemm, bool after_relu, const Contender& contender) {
  const int64_t m = gemm.m, n = gemm.n, k = gemm.k;
  std::vector arguments{Values{m * k, -1, 1}.on(device, 1), Values{k * n, -1, 1}.on(device, 2)};
  if (after_relu) arguments[0] = relu(arguments[0]);
  if (gemm.addend == Gemm::Addend::row) arguments.push_back(Values{n, -1, 1}.on(device, 3));
  if (gemm.reads_saved()) arguments.push_back(Values{m * n, 0, 2, DType::float32, true}.on(device, 3));
  arguments.push_back(unwritten(m * n, device));

  // Ample for float32 sums in any order, and too tight for TF32 or bfloat16.
  const Tolerance tolerance{.absolute = 4e-7 * static_cast<double>(k + 4)};
  return {work_of(gemm), planned(contender.prepare(gemm), arguments), [=] {
            require_close(numbers(arguments.back()), expected_product(gemm, after_relu, arguments),
                          tolerance);
          }};
}

void add_product(Target& target, const std::string& name, const GemmShape& shape, const Form& form,
                 const Contender& contender) {
  const Gemm gemm{DType::float32,   1,           shape.m,    shape.n, shape.k, form.transpose_a,
                  form.transpose_b, form.addend, form.finish};
  target.add(name,
             [=, device = target.device] { return gemm_trial(device, gemm, form.after_relu, contender); });
}

std::string shape_name(const GemmShape& shape) { return text(shape.m, 'x', shape.n, 'x', shape.k); }

void add_form(Target& target, const GemmShape& shape, const Form& form, const Contender& contender) {
  if (form.finish != Gemm::Finish::none && !contender.has_epilogues) return;
  add_product(target, text("Gemm/", shape_name(shape), '/', form.name, '/', contender.name), shape, form,
              contender);
}

}  // namespace

void add_gemm_row(Target& target, const GemmShape& shape, const Contender& contender) {
  add_form(target, shape, kForms[0], contender);
}

void add_gemm_rows(Target& target, const Shapes& shapes) {
  for (const GemmShape& shape : shapes.gemms) {
    for (const Form& form : kForms) {
      add_form(target, shape, form, target.library);
      for (const Contender& peer : target.peers) add_form(target, shape, form, peer);
    }
  }
  std::vector<Contender> ladder = target.ladder;
  ladder.push_back(target.library);
  for (const GemmShape& shape : shapes.ladders) {
    for (size_t rung = 0; rung < ladder.size(); ++rung)
      add_product(target, text("Ladder/", shape_name(shape), '/', rung + 1, '_', ladder[rung].name), shape,
                  kForms[0], ladder[rung]);
  }
}

}  // namespace pullback::bench
