// What the engine adds to its kernels, and what compiling takes away again.
#include <pullback/autodiff/grad.h>
#include <pullback/bench/benchmarks.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/ops.h>
#include <pullback/nn/losses.h>
#include <pullback/nn/mlp.h>
#include <pullback/nn/optimizers.h>

namespace pullback::bench {
namespace {

/// Fits a 3-64-64-1 network to random numbers.
struct Regression {
  Regression(Device device, int64_t rows, const CompileOptions& options)
      : generator(1, "benchmark", device),
        weights(parameters(network.init(generator))),
        x(generator.normal({rows, 3})),
        y(generator.normal({rows, 1})),
        compiled([this] { update(); }, options) {}

  void update() { adam.step(grad(mean_squared_error(network(weights, x), y), weights)); }

  Mlp network{"net", 3, {64, 64}, 1, Activation::relu};
  Generator generator;
  Variables weights;
  Adam adam{weights};
  Tensor x, y;
  Compiled<void()> compiled;
};

}  // namespace

void add_engine_benchmarks(Device device) {
  add(device, "EagerAdd", {}, [=] { return [x = ones({4}, DType::float32, device)] { x + x; }; });
  for (const int links : {10'000, 100'000, 1'000'000}) {
    if (!device.is_host()) break;  // The walk is the same on every device.
    add(device, text("Chain/", links), {}, [=] {
      return [links, x = ones({}, DType::float64, device).requires_grad()] {
        Tensor y = x;
        for (int i = 0; i < links; ++i) y = sin(y);
        grad(y, x, {.create_graph = false});
      };
    });
  }
  for (const int64_t rows : {256, 8192}) {
    const auto add_update = [&](const std::string& name, bool is_eager, const CompileOptions& options) {
      add(device, text("Update/", rows, '/', name), {}, [=] {
        return [is_eager, task = std::make_shared<Regression>(device, rows, options)] {
          is_eager ? task->update() : task->compiled();
        };
      });
    };
    add_update("eager", true, {});
    add_update("compiled", false, {});
    for (const std::string& pass : pass_names()) add_update("without_" + pass, false, {.skip = {pass}});
  }
}

}  // namespace pullback::bench
