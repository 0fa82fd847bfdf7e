// What a host program pays for an action.
#include <pullback/algos/policy.h>
#include <pullback/bench/benchmarks.h>
#include <pullback/engine/ops.h>

namespace pullback::bench {
namespace {

/// Adds "PolicyAct/3-64-64-1/tanh/1" and so on, for a policy that standardises its observations.
void add_act(int64_t inputs, int64_t width, int64_t outputs, Activation activation, int64_t rows) {
  const Mlp network("actor", inputs, {width, width}, outputs, activation);
  const std::string name = text("PolicyAct/", inputs, '-', width, '-', width, '-', outputs, '/',
                                kActivationNames[static_cast<int>(activation)], '/', rows);
  add(Device::cpu(), name, {.flops = 2 * network.weight_count() * static_cast<double>(rows)}, [=] {
    Generator generator(1, "benchmark");
    const Standardization standardization{generator.normal({inputs}), ones({inputs})};
    return
        [policy = Policy::snapshot({standardization, network, network.init(generator), Box(outputs, -2, 2)}),
         observations = generator.normal({rows, inputs}).to_vector<float>(),
         actions = std::vector<float>(rows * outputs)]() mutable {
          if (policy.act(observations, actions) != Policy::Status::ok) fail("the policy did not act");
        };
  });
}

}  // namespace

void add_policy_benchmarks() {
  for (const Activation activation : {Activation::tanh, Activation::relu}) {
    add_act(3, 64, 1, activation, 1);
    add_act(24, 64, 4, activation, 1);
    add_act(24, 64, 4, activation, 64);
    add_act(24, 256, 4, activation, 1);
  }
}

}  // namespace pullback::bench
