// Every other kernel, alone. A row says what to launch and on what; the tests' reference says what is right.
#include <cmath>

#include <pullback/bench/harness/checks.h>
#include <pullback/bench/harness/launch.h>
#include <pullback/bench/rows/rows.h>
#include <pullback/tests/kernels/reference.h>

namespace pullback::bench {
namespace {

using kernels::ElementOp;
using kernels::Indexed;
using kernels::Layout;
using kernels::Random;
using kernels::Reduce;
using kernels::Term;

constexpr DType kFloat = DType::float32;
constexpr Tolerance kRounding{.relative = 1e-6, .absolute = 1e-6};

struct KernelCase {
  std::string name;
  kernels::Kernel kernel;
  std::vector<Values> inputs;
  int64_t count;  ///< Of the output
  DType dtype = kFloat;
  Tolerance tolerance{};
  bool is_in_place = false;  ///< The output is the first input.
};

Trial kernel_trial(Device device, const KernelCase& row) {
  std::vector<Tensor> arguments;
  for (const Values& input : row.inputs) arguments.push_back(input.on(device, arguments.size()));
  arguments.push_back(row.is_in_place ? arguments[0] : unwritten(row.count, device, row.dtype));
  const auto check = [=] {
    test::Arrays arrays;
    for (const Values& input : row.inputs) {
      const Numbers values = numbers(input.on(Device::cpu(), arrays.size()));
      arrays.push_back({input.dtype, {values.begin(), values.end()}});
    }
    arrays.push_back({row.dtype, std::vector<test::Wide>(row.count, NAN)});
    const std::vector<test::Wide>& expected = arrays.back().values;
    if (!test::run_reference(row.kernel, arrays)) fail("the launch should have failed");
    require_close(numbers(arguments.back()), {expected.begin(), expected.end()}, row.tolerance);
  };
  return {work_of(row.kernel), planned(row.kernel, arguments), check};
}

class KernelTable {
 public:
  /// Shapes of two axes are rounded up to whole rows.
  explicit KernelTable(int64_t count) : count_(count) {
    add_formulas();
    add_layouts();
    add_reductions();
    add_movements();
    add_draws();
  }

  std::vector<KernelCase> rows;

 private:
  int64_t height(int64_t width) const { return (count_ + width - 1) / width; }
  /// Beyond the caches most kernels wait for memory alike, so a few stand for all.
  bool is_large() const { return count_ >= 1 << 20; }

  /// A map that applies `last` to its inputs, which are dense but for those that have a layout.
  void map(const std::string& name, int64_t count, Term last, const std::vector<Values>& inputs,
           const std::vector<Layout>& layouts = {}) {
    const auto arity = static_cast<int>(inputs.size());
    kernels::Map kernel{.count = count, .inputs = arity, .stores = {arity}};
    for (int i = 0; i < arity; ++i) {
      kernel.terms.push_back({.kind = Term::Kind::load,
                              .dtype = inputs[i].dtype,
                              .input = i,
                              .layout = i < std::ssize(layouts) ? layouts[i] : Layout::dense(count)});
      last.operands[i] = i;
    }
    kernel.terms.push_back(last);
    rows.push_back({"Map/" + name, kernel, inputs, count, last.dtype, kRounding});
  }

  void add_formulas() {
    for (size_t index = 0; index < std::size(kernels::kElementOps); ++index) {
      const auto op = static_cast<ElementOp>(index);
      if (is_large() && op != ElementOp::add && op != ElementOp::exp && op != ElementOp::tanh) continue;
      const auto& [name, arity, domain, yields] = info(op);
      const bool is_positive = op == ElementOp::sqrt || op == ElementOp::log || op == ElementOp::log1p ||
                               op == ElementOp::divide || op == ElementOp::pow;
      const Values operand = op == ElementOp::remainder || op == ElementOp::floor_divide
                                 ? Values{count_, 1, 1000, DType::int64}
                                 : Values{count_, is_positive ? 0.1 : -2};
      const DType result = yields == kernels::Yields::boolean ? DType::boolean : operand.dtype;
      map(text(name, '/', count_), count_, {Term::Kind::formula, result, op}, std::vector(arity, operand));
    }
    if (is_large()) return;
    map(text("cast/", count_), count_, {Term::Kind::cast, DType::float64}, {{count_}});
    map(text("where/", count_), count_, {Term::Kind::where, kFloat},
        {{count_, 0, 2, DType::boolean}, {count_}, {count_}});
  }

  void add_layouts() {
    const int64_t tall = height(64), count = tall * 64;
    rows.push_back({text("Map/transpose/", tall, "x64"),
                    kernels::copy_kernel(kFloat, count, Layout({{64, 1}, {tall, 64}})),
                    {{count}},
                    count});
    if (is_large()) return;
    const Term add{Term::Kind::formula, kFloat, ElementOp::add};
    map(text("add_row/", tall, "x64"), count, add, {{64}, {count}}, {Layout({{tall, 0}, {64, 1}})});
    map(text("add_column/", tall, "x64"), count, add, {{tall}, {count}}, {Layout({{tall, 1}, {64, 0}})});
  }

  void reduce(const std::string& name, Reduce::Kind kind, kernels::AxisView view) {
    const int64_t count = view.outer * view.length * view.inner;
    const Values input{count, -3, 3, kFloat, /*whole=*/kind == Reduce::Kind::sum};
    rows.push_back({"Reduce/" + name, Reduce{kind, kFloat, view}, {input}, view.outer * view.inner});
  }

  void add_reductions() {
    reduce(text("sum/", count_), Reduce::Kind::sum, {1, count_, 1});
    reduce(text("sum_down/", height(64), "x64"), Reduce::Kind::sum, {1, height(64), 64});
    if (is_large()) return;
    reduce(text("sum_down/", height(6), "x6"), Reduce::Kind::sum, {1, height(6), 6});
    reduce(text("sum_across/", height(64), "x64"), Reduce::Kind::sum, {height(64), 64, 1});
    reduce(text("sum_across/", height(6), "x6"), Reduce::Kind::sum, {height(6), 6, 1});
    reduce(text("max_across/", height(6), "x6"), Reduce::Kind::max, {height(6), 6, 1});
  }

  /// As a minibatch is gathered and stored, an action is joined to its observation, and returns are summed.
  void add_movements() {
    if (is_large()) return;
    for (const int64_t width : {1, 3, 64}) {
      const int64_t tall = height(width), count = tall * width;
      const Values indices{tall, 0, static_cast<double>(tall), DType::int32},
          slices{count, -3, 3, kFloat, true};
      const auto add = [&](const char* name, Indexed::Kind kind, const std::vector<Values>& inputs) {
        rows.push_back({text("Indexed/", name, '/', tall, 'x', width),
                        Indexed{kind, kFloat, DType::int32, {1, tall, width}, tall},
                        inputs,
                        count,
                        kFloat,
                        {},
                        /*is_in_place=*/kind == Indexed::Kind::put});
      };
      add("take", Indexed::Kind::take, {{count}, indices});
      add("scatter_add", Indexed::Kind::scatter_add, {slices, indices});
      add("put", Indexed::Kind::put, {{count}, indices, {count}});
    }
    const int64_t tall = height(4), count = 4 * tall;
    rows.push_back({text("Concatenate/", tall, "x3_and_", tall, "x1"),
                    kernels::Concatenate{tall, {12, 4}},
                    {{3 * tall}, {tall}},
                    count});
    rows.push_back({.name = text("Scan/", tall, "x4"),
                    .kernel = kernels::Scan{kFloat, tall, 4, /*reverse=*/true},
                    .inputs = {{count}, {count, 0, 1}},
                    .count = count,
                    .tolerance = kRounding});
  }

  void add_draws() {
    const Values state{2, 0, 1000, DType::int64};
    rows.push_back(
        {text("Random/uniform/", count_), Random{Random::Kind::uniform, kFloat, count_}, {state}, count_});
    if (is_large()) return;
    rows.push_back({text("Random/permutation/", count_),
                    Random{Random::Kind::permutation, DType::int32, count_},
                    {state},
                    count_,
                    DType::int32});
  }

  int64_t count_;
};

/// It has no output, so the check is that it also refuses a NaN.
Trial check_finite_trial(Device device, int64_t count) {
  const kernels::CheckFinite kernel{kFloat, count};
  const Tensor finite = Values{count}.on(device, 1);
  return {work_of(kernel), planned(kernel, {finite}), [=] {
            std::vector<float> values = finite.to_vector<float>();
            values.back() = NAN;
            const auto launch = planned(kernel, {tensor(values, {count}, device)});
            try {
              launch();
            } catch (const Error&) {
              return;
            }
            fail("a NaN was let through");
          }};
}

/// These two start from their answers: a factor L and a solution x give the inputs L Lᵀ and L x.
Trial triangular_trial(Device device, int64_t n, bool solves) {
  Numbers lower = numbers(Values{n * n, -0.25, 0.25}.on({}, 1));
  const Numbers x = numbers(Values{n * n}.on({}, 2));
  for (int64_t at = 0; at < n * n; ++at) lower[at] = at % n < at / n ? lower[at] : at % n == at / n ? 2 : 0;
  Numbers product(n * n);
  for (int64_t at = 0; at < n * n; ++at) {
    for (int64_t i = 0; i < n; ++i)
      product[at] += lower[at / n * n + i] * (solves ? x[i * n + at % n] : lower[at % n * n + i]);
  }
  const auto upload = [&](const Numbers& values) {
    return tensor(std::vector<float>(values.begin(), values.end()), {n * n}, device);
  };
  const Tensor out = unwritten(n * n, device);
  const kernels::Kernel kernel =
      solves ? kernels::Kernel(kernels::SolveTriangular{kFloat, 1, n, n}) : kernels::Cholesky{kFloat, 1, n};
  std::vector arguments{upload(product), out};
  if (solves) arguments.insert(arguments.begin(), upload(lower));
  return {work_of(kernel), planned(kernel, arguments),
          [=] { require_close(numbers(out), solves ? x : lower, {.absolute = 1e-5}); }};
}

}  // namespace

void add_kernel_rows(Target& target, const Shapes& shapes) {
  const Device device = target.device;
  for (const int64_t count : shapes.elements) {
    const KernelTable table(count);
    for (const KernelCase& row : table.rows) target.add(row.name, [=] { return kernel_trial(device, row); });
    target.add(text("CheckFinite/", count), [=] { return check_finite_trial(device, count); });
  }
  if (!shapes.has_fixed_rows) return;
  target.add("Cholesky/16x16", [=] { return triangular_trial(device, 16, /*solves=*/false); });
  target.add("SolveTriangular/16x16", [=] { return triangular_trial(device, 16, /*solves=*/true); });
}

}  // namespace pullback::bench
