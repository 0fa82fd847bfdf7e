// One step of Adam on a network's squared error: eager, compiled, and compiled without each pass.
#include <cmath>
#include <numeric>

#include <pullback/autodiff/grad.h>
#include <pullback/bench/rows/plain.h>
#include <pullback/bench/rows/rows.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/rng.h>
#include <pullback/nn/losses.h>
#include <pullback/nn/optimizers.h>

namespace pullback::bench {
namespace {

class Regression {
 public:
  /// Draws the data, and passes it through the plain network on the way.
  Regression(Device device, const NetworkShape& shape, const CompileOptions& options)
      : network_(shape.mlp()), generator_(1, "benchmark", device), compiled_([this] { update(); }, options) {
    const int64_t inputs = shape.sizes.front(), outputs = shape.sizes.back();
    Rng rng(1);
    std::vector<float> x, y;
    while (std::ssize(x) < shape.rows * inputs) {
      Numbers row(inputs);
      for (double& value : row) value = static_cast<float>(rng.normal());
      Numbers slopes = plain_.forward(row);
      if (plain_.margin() < 1e-6) continue;  // Rounding could choose either side of the kink.
      for (double& slope : slopes) {
        y.push_back(static_cast<float>(rng.normal(1)));
        slope = 2 * (slope - y.back()) / static_cast<double>(shape.rows * outputs);
      }
      plain_.backward(slopes);
      x.insert(x.end(), row.begin(), row.end());
    }
    x_ = tensor(x, {shape.rows, inputs}, device);
    y_ = tensor(y, {shape.rows, outputs}, device);
  }

  void update() { adam_.step(grad(mean_squared_error(network_(weights_, x_), y_), weights_)); }
  void replay() { compiled_(); }

  void check() const {
    for (const auto& [name, gradient] : adam_.gradients()) {
      const Numbers &expected = plain_.gradient(name), actual = numbers(gradient);
      double largest = 0;
      for (const double slope : expected) largest = std::max(largest, std::abs(slope));
      require_close(actual, expected, {.absolute = 1e-4 * largest});
      require_close(numbers(weights_[name]), plain_adam(numbers(initial_[name]), {actual}),
                    {.absolute = 3e-7});
    }
  }

 private:
  Mlp network_;
  Generator generator_;
  Tensors initial_ = network_.init(generator_);
  Variables weights_ = parameters(initial_);
  Adam adam_{weights_};
  PlainMlp plain_{network_, initial_};
  Tensor x_, y_;
  Compiled<void()> compiled_;
};

void add_update(Target& target, const NetworkShape& shape, const std::string& manner,
                const CompileOptions& options = {}) {
  target.add(text("Update/", shape.name(), '/', manner), [=, device = target.device] {
    // Three products a layer, but the first layer's input needs no gradient.
    const auto& sizes = shape.sizes;
    const int64_t weights = std::inner_product(sizes.begin() + 1, sizes.end(), sizes.begin(), int64_t{0});
    const Work work{.flops = 2.0 * static_cast<double>(shape.rows * (3 * weights - sizes[0] * sizes[1]))};
    const auto task = std::make_shared<Regression>(device, shape, options);
    return Trial{work, [task, is_eager = manner == "eager"] { is_eager ? task->update() : task->replay(); },
                 [task] { task->check(); }};
  });
}

}  // namespace

void add_update_rows(Target& target, const Shapes& shapes) {
  for (const NetworkShape& shape : shapes.ablations) {
    add_update(target, shape, "eager");
    add_update(target, shape, "compiled");
    for (const std::string& pass : pass_names())
      add_update(target, shape, "without_" + pass, {.skip = {pass}});
  }
  for (const NetworkShape& shape : shapes.updates) add_update(target, shape, "compiled");
}

}  // namespace pullback::bench
