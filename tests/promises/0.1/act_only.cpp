// A program that includes only the policy's header. It exits with 0 if the policy acts as it should.
#include <cmath>
#include <fstream>
#include <iterator>

#include <pullback/algos/policy.h>

namespace pb = pullback;

namespace {

/// Whether it maps tanh(relu((x - 1) / 2) - 1/4) from [-1, 1] onto [0, 10].
bool follows_the_formula(const pb::Policy& policy) {
  const std::vector<float> observations{-3, 2};
  std::vector<float> actions(2), scratch(policy.scratch_size());
  return policy.observation_size() == 1 && policy.action_size() == 1 &&
         policy.act(observations, {}) == pb::Policy::Status::wrong_size &&
         policy.act(observations, actions, scratch) == pb::Policy::Status::ok &&
         std::abs(actions[0] - (5 + 5 * std::tanh(-0.25))) < 1e-4 &&
         std::abs(actions[1] - (5 + 5 * std::tanh(0.25))) < 1e-4;
}

}  // namespace

int main() {
  const pb::Policy policy({.layers = {{.weight = {1}, .bias = {0}}, {.weight = {1}, .bias = {-0.25}}},
                           .activation = pb::Activation::relu,
                           .action = pb::Box(1, 0, 10),
                           .squashes = true,
                           .shift = {1},
                           .scale = {0.5}});
  policy.save("formula.safetensors");
  std::ifstream file("formula.safetensors", std::ios::binary);
  const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  const bool all_follow = follows_the_formula(policy) &&
                          follows_the_formula(pb::Policy::load("formula.safetensors")) &&
                          follows_the_formula(pb::Policy::from_bytes(std::as_bytes(std::span(bytes))));
  return all_follow ? 0 : 1;
}
