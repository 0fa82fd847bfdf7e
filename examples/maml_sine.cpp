// MAML written directly on grad(): learn weights that fit any sine wave after a gradient step on ten points.
#include <iostream>

#include <pullback/pullback.h>

namespace pb = pullback;

namespace {

struct Points {
  pb::Tensor x, y;
};

/// Two samples of one new wave: one to adapt on, and one to be tested on.
std::pair<Points, Points> draw_task(pb::Generator& random) {
  const pb::Tensor amplitude = 0.1 + 4.9 * random.uniform({}), phase = 3.1416 * random.uniform({});
  const auto sample = [&] {
    const pb::Tensor x = 10 * random.uniform({10, 1}) - 5;
    return Points{x, amplitude * sin(x + phase)};
  };
  return {sample(), sample()};
}

}  // namespace

int main() {
  pb::Generator random(1);
  const pb::Mlp network("sine", 1, {40, 40}, 1, pb::Activation::relu);
  const pb::Variables weights = pb::parameters(network.init(random));
  pb::Adam adam(weights, {.lr = 1e-3});

  const auto error = [&](const pb::Tensors& w, const Points& points) {
    return pb::mean_squared_error(network(w, points.x), points.y);
  };
  // Gradients can be differentiated again, so the outer grad() below sees through this one.
  const auto adapt = [&](const pb::Tensors& w, const Points& points) {
    return pb::descend(w, pb::grad(error(w, points), w), 0.01);
  };

  auto update = pb::compile([&] {
    std::vector<pb::Tensor> errors;
    for (int task = 0; task < 10; ++task) {
      const auto [support, query] = draw_task(random);
      errors.push_back(error(adapt(weights, support), query));
    }
    adam.step(pb::grad(mean(pb::stack(errors, 0)), weights));
  });
  for (int iteration = 0; iteration < 10'000; ++iteration) update();

  constexpr int kTests = 500;
  double before = 0, after = 0;
  for (int task = 0; task < kTests; ++task) {
    const auto [support, query] = draw_task(random);
    before += error(weights, query).item() / kTests;
    after += error(adapt(weights, support), query).item() / kTests;
  }
  std::cout << "Squared error on new waves: " << before << " before a step, " << after << " after it\n";
  return after < before / 3 ? 0 : 1;
}
