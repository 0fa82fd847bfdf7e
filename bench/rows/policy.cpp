// What a host program pays for an action.
#include <algorithm>

#include <pullback/algos/policy.h>
#include <pullback/bench/rows/plain.h>
#include <pullback/bench/rows/rows.h>
#include <pullback/engine/ops.h>

namespace pullback::bench {
namespace {

/// The policy standardises its observations, and its actions are from -2 to 2.
Trial act_trial(const NetworkShape& shape) {
  const Mlp network = shape.mlp();
  const int64_t inputs = shape.sizes.front(), outputs = shape.sizes.back();
  Generator generator(1, "benchmark");
  const Tensors weights = network.init(generator);
  const Standardization standardization{generator.uniform({inputs}), generator.uniform({inputs})};
  const Policy policy = Policy::snapshot({.network = network,
                                          .weights = weights,
                                          .action = Box(outputs, -2, 2),
                                          .standardization = standardization});
  const std::vector<float> observations = generator.normal({shape.rows, inputs}).to_vector<float>();
  const auto actions = std::make_shared<std::vector<float>>(shape.rows * outputs, NAN);

  const auto act = [=, scratch = std::vector<float>(policy.scratch_size())]() mutable {
    if (policy.act(observations, *actions, scratch) != Policy::Status::ok) fail("the policy did not act");
  };
  const auto check = [=] {
    PlainMlp plain(network, weights);
    const Numbers shift = numbers(standardization.shift), scale = numbers(standardization.scale);
    Numbers expected, x(inputs);
    for (int64_t row = 0; row < shape.rows; ++row) {
      for (int64_t i = 0; i < inputs; ++i) x[i] = (observations[row * inputs + i] - shift[i]) * scale[i];
      for (const double unit : plain.forward(x)) expected.push_back(std::clamp(2 * unit, -2.0, 2.0));
    }
    require_close({actions->begin(), actions->end()}, expected, {.absolute = 1e-5});
  };
  return {{.flops = 2 * network.weight_count() * static_cast<double>(shape.rows)}, act, check};
}

}  // namespace

void add_policy_rows(Target& target, const Shapes& shapes) {
  for (const NetworkShape& shape : shapes.policies)
    target.add("PolicyAct/" + shape.name(), [=] { return act_trial(shape); });
}

}  // namespace pullback::bench
