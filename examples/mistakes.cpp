// Eight mistakes that elsewhere leave an agent silently not learning, and what pullback says about each.
#include <iostream>

#include <pullback/pullback.h>

namespace pb = pullback;

namespace {

void column_against_vector() {
  const pb::Tensor values = pb::tensor({1.0, 2.0, 3.0}, {3, 1}), returns = pb::tensor({1.0, 2.0, 3.0});
  std::cout << mean(square(values - returns));
}

void training_a_copy() {
  const pb::Variables network = pb::parameters({{"weight", pb::tensor(1.0)}}), copy = pb::parameters(network);
  pb::grad(square(network["weight"]), copy);
}

void parameter_without_an_optimiser() {
  const pb::Variables weights =
      pb::parameters({{"actor.mean", pb::tensor({0.0})}, {"log_std", pb::tensor({0.0})}});
  pb::Adam adam(weights.starting_with("actor"));
  adam.step(
      pb::grad(pb::Gaussian(weights["actor.mean"], weights["log_std"]).log_prob(pb::tensor({2.0})), weights));
}

void softmax_over_one_output() {
  const pb::Tensor observations = pb::tensor({0.5, -1.0, 2.0}, {3, 1});
  const auto loss = [&](const pb::Tensors& w) {
    return -mean(log_softmax(matmul(observations, w["weight"]), -1));
  };
  std::cout << pb::explain(loss, {{"weight", pb::tensor({0.3}, {1, 1})}});
}

void old_log_prob_still_attached() {
  const auto loss = [](const pb::Tensors& w) {
    const pb::Tensor log_probs = log_softmax(w["logits"], 0), old_log_probs = log_softmax(w["logits"], 0);
    return -mean(exp(log_probs - old_log_probs) * pb::tensor({1.0, -1.0}));
  };
  std::cout << pb::explain(loss, {{"logits", pb::tensor({0.0, 0.0})}});
}

void inner_gradient_detached() {
  const auto meta_loss = [](const pb::Tensors& w) {
    const pb::Tensor& t = w["t"];
    return square(t - 0.25 * pb::grad(square(t), t, {.create_graph = false}));
  };
  std::cout << pb::explain(meta_loss, {{"t", pb::tensor(1.0)}});
}

void tensor_rebuilt_from_numbers() {
  const auto loss = [](const pb::Tensor& x) { return sum(x * pb::tensor({x[1].item(), x[0].item()})); };
  std::cout << pb::gradcheck(loss, pb::tensor({2.0, 3.0})) << '\n';
}

void learning_about_another_policy() {
  pb::Envs envs = pb::built_in_environment("Pendulum-v1").make(/*count=*/1, {.seed = 1});
  pb::Ppo ppo(envs.spec(), {.rollout = 64, .epochs = 1});
  pb::Guards guards(ppo);
  while (!ppo.ready()) ppo.observe(envs.step(ppo.act(envs.observations())));
  pb::blend(ppo.weights(), pb::Ppo(envs.spec(), {.seed = 2}).weights(), 1);
  ppo.update();
  for (const std::string& warning : guards.check(/*steps=*/64)) std::cout << "Warning: " << warning << '\n';
}

void show(const char* title, void (*mistake)()) {
  std::cout << "== " << title << '\n';
  try {
    mistake();
  } catch (const pb::Error& error) {
    std::cout << "Error: " << error.what() << '\n';
  }
  std::cout << '\n';
}

}  // namespace

int main() {
  show("A column of values against a vector of returns", column_against_vector);
  show("Training a copy of the network that the loss uses", training_a_copy);
  show("A parameter that belongs to no optimiser", parameter_without_an_optimiser);
  show("A softmax over one output", softmax_over_one_output);
  show("PPO's old log-probabilities, still attached", old_log_prob_still_attached);
  show("MAML's inner gradient, detached", inner_gradient_detached);
  show("A tensor rebuilt from numbers", tensor_rebuilt_from_numbers);
  show("Weights loaded between acting and learning", learning_about_another_policy);
}
