// The benchmarks' checks must be able to fail: these give them kernels that are wrong.
#include <bit>
#include <cmath>

#include <pullback/bench/harness/checks.h>
#include <pullback/bench/harness/runner.h>
#include <pullback/bench/rows/rows.h>
#include <pullback/engine/backend/backend.h>
#include <pullback/engine/ops.h>
#include <pullback/tests/support/expect.h>

namespace pullback::bench {
namespace {

using kernels::ElementOp;
using kernels::Kernel;

bool passes(const Row& row) {
  const Trial trial = row.prepare();
  try {
    trial.run();
    trial.check();
  } catch (const Error&) {
    return false;
  }
  return true;
}

TEST(BenchChecks, NoToleranceLetsANanOrAnInfinityPass) {
  const Tolerance wide{.relative = 1e9, .absolute = 1e9};
  require_close({1, 2}, {1, 3}, wide);
  for (const double bad : {NAN, INFINITY}) {
    EXPECT_THROW(require_close({1, bad}, {1, 2}, wide), Error);
    EXPECT_THROW(require_close({1, 2}, {1, bad}, wide), Error);
    EXPECT_THROW(require_close({1, bad}, {1, bad}, wide), Error);
    EXPECT_THROW(require_close({1, 2}, {1, 2}, {.absolute = bad}), Error);
  }
  EXPECT_THROW(require_close({1}, {1, 2}, wide), Error);
  EXPECT_THROW(require_close({}, {}, wide), Error);
}

enum class Slip { none, nan, unwritten, short_sum, tf32 };

template <Slip slip>
void multiply(const Product& p) {
  const auto read = [](float x) {
    return slip == Slip::tf32 ? std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & ~0x1FFFU) : x;
  };
  const int64_t last = p.m * p.n - 1;
  for (int64_t at = 0; at < (slip == Slip::unwritten ? last : last + 1); ++at) {
    float sum = slip == Slip::nan && at == last ? NAN : 0;
    for (int64_t i = slip == Slip::short_sum && at == last ? 1 : 0; i < p.k; ++i)
      sum += read(p.a[at / p.n * p.k + i]) * read(p.b[i * p.n + at % p.n]);
    p.c[at] = sum;
  }
}

TEST(BenchChecks, CatchEachWrongGemm) {
  for (const GemmShape shape : {GemmShape{9, 7, 3}, {5, 4, 1024}}) {
    Target target{Device::cpu()};
    add_gemm_row(target, shape, contender("right", multiply<Slip::none>));
    add_gemm_row(target, shape, contender("nan", multiply<Slip::nan>));
    add_gemm_row(target, shape, contender("unwritten", multiply<Slip::unwritten>));
    add_gemm_row(target, shape, contender("short_sum", multiply<Slip::short_sum>));
    add_gemm_row(target, shape, contender("tf32", multiply<Slip::tf32>));
    for (const Row& row : target.rows) EXPECT_EQ(passes(row), row.name.ends_with("right")) << row.name;
  }
}

/// The CPU, but each kernel is spoiled before it runs.
class Spoiled final : public Backend {
 public:
  explicit Spoiled(void (*spoil)(Kernel&)) : spoil_(spoil) {}

  std::string name() const override { return "spoiled"; }
  std::string description() const override { return name(); }
  bool is_host() const override { return true; }
  void* allocate(size_t bytes) const override { return cpu_.allocate(bytes); }
  void release(void* memory, size_t bytes) const noexcept override { cpu_.release(memory, bytes); }
  void upload(void* to, const void* from, size_t bytes) const override { cpu_.upload(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) const override { cpu_.download(to, from, bytes); }
  void copy(void* to, const void* from, size_t bytes) const override { cpu_.copy(to, from, bytes); }

  bool launch(const Kernel& kernel, std::span<void* const> arguments) const override {
    Kernel spoiled = kernel;
    spoil_(spoiled);
    return cpu_.launch(spoiled, arguments);
  }
  std::unique_ptr<Executable> prepare(const std::vector<Launch>& launches,
                                      std::span<const Slot> slots) const override {
    std::vector<Launch> spoiled = launches;
    for (Launch& each : spoiled) spoil_(each.kernel);
    return cpu_.prepare(spoiled, slots);
  }

 private:
  const Backend& cpu_ = Device::cpu().backend();
  void (*spoil_)(Kernel&);
};

/// Requires each row that `add` makes to fail there.
void expect_all_to_fail(void (*spoil)(Kernel&), const std::function<void(Target&)>& add) {
  const Spoiled backend(spoil);
  Target target{Device(backend)};
  add(target);
  ASSERT_FALSE(target.rows.empty());
  for (const Row& row : target.rows) EXPECT_FALSE(passes(row)) << row.name;
}

TEST(BenchChecks, CatchEveryKernelThatStopsShort) {
  const auto stop_short = [](Kernel& kernel) {
    std::visit(
        []<class K>(K& k) {
          if constexpr (std::is_same_v<K, kernels::Map>) {
            // A layout must cover the map exactly, so a whole row goes.
            const auto& axes = k.terms[0].layout.axes();
            if (axes.size() == 2) {
              k.count -= axes[1].extent;
              k.terms[0].layout = kernels::Layout({{axes[0].extent - 1, axes[0].stride}, axes[1]});
            } else {
              --k.count;
            }
          } else if constexpr (requires { k.count; }) {
            --k.count;
          } else if constexpr (requires { k.view; }) {
            --k.view.length;
          } else if constexpr (requires { k.length; }) {
            --k.length;
          } else if constexpr (requires { --k.rows; }) {
            --k.rows;
          } else if constexpr (requires { k.n; }) {
            --k.n;
          }
        },
        kernel);
  };
  expect_all_to_fail(stop_short, [](Target& target) {
    add_kernel_rows(target, {.elements = {1000}, .has_fixed_rows = true});
  });
}

TEST(BenchChecks, CatchAWrongFormulaUnderEachLayer) {
  const auto confuse = [](Kernel& kernel) {
    auto* map = std::get_if<kernels::Map>(&kernel);
    if (map == nullptr) return;
    for (kernels::Term& term : map->terms) {
      if (term.kind != kernels::Term::Kind::formula || term.dtype != DType::float32) continue;
      if (term.op == ElementOp::subtract) term.op = ElementOp::add;
      if (term.op == ElementOp::cos || term.op == ElementOp::tanh) term.op = ElementOp::abs;
    }
  };
  expect_all_to_fail(confuse, [](Target& target) {
    add_fused_rows(target, {.elements = {1000}});
    add_update_rows(target, {.ablations = {{{3, 8, 2}, Activation::relu, 5}}});
    add_autodiff_rows(target);
    add_meta_gradient_rows(target);
    // The chains stay on the true CPU, and one network for MAML is enough.
    std::erase_if(target.rows, [](const Row& row) {
      return row.name.starts_with("Chain") ||
             (row.name.starts_with("Meta") && !row.name.ends_with("point/1"));
    });
  });
}

TEST(BenchChecks, AGradientIsCheckedInEveryElement) {
  const Tensors weights{{"w", tensor({0.5F, -1.0F, 2.0F})}};
  const auto loss = [](const Tensors& at) { return sum(pow(at["w"], 3)); };
  for (const Activation activation : {Activation::relu, Activation::tanh}) {
    require_gradient(tensor({0.75F, 3.0F, 12.0F}), loss, weights, activation);
    for (const Tensor& wrong :
         {tensor({0.0F, 3.0F, 12.0F}), tensor({0.75F, 3.0F, 12.5F}), tensor({0.75F, NAN, 12.0F})})
      EXPECT_THROW(require_gradient(wrong, loss, weights, activation), Error);
  }
}

TEST(BenchRunner, ARowThatFailsIsNotTimedAndFailsTheRun) {
  int runs = 0;
  std::vector<Target> targets{{Device::cpu()}};
  targets[0].add("wrong", [&] { return Trial{{}, [&] { ++runs; }, [] { require_close({NAN}, {1}); }}; });
  targets[0].add("unchecked", [&] { return Trial{{}, [&] { ++runs; }, {}}; });
  EXPECT_FALSE(run_rows(targets, {}));
  EXPECT_EQ(runs, 1);
}

TEST(BenchShapes, BadFlagsAreRefusedByName) {
  for (const char* flag : {"--gemm", "--gemm=4x4", "--gemm=4x0x4", "--gemm=4x4x4.5", "--gemm=99999x99999x1",
                           "--ladder=8192x8192x8192", "--elements=-1", "--elements=99999999999999999999",
                           "--envs=", "--network=3/relu/1", "--network=3-4/gelu/1", "--network=3--4/relu/1",
                           "--network=3-16000-16000/relu/1", "--gem=1x1x1"}) {
    try {
      Shapes().add_flag(flag);
      ADD_FAILURE() << flag << " was taken";
    } catch (const InputError& error) {
      EXPECT_TRUE(std::string(error.what()).starts_with(flag)) << error.what();
    }
  }
}

}  // namespace
}  // namespace pullback::bench
