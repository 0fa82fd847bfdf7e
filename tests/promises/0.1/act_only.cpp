// A program that includes only the policy's header. It exits with 0 if the policy acts as it should.
#include <cmath>
#include <fstream>
#include <iterator>

#include <pullback/algos/policy.h>

namespace pb = pullback;

int main() {
  const char* const path = "stored/policy.safetensors";
  std::ifstream file(path, std::ios::binary);
  const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  const pb::Policy loaded = pb::Policy::load(path),
                   embedded = pb::Policy::from_bytes(std::as_bytes(std::span(bytes)));
  const std::vector<float> observation(loaded.observation_size(), 1);
  std::vector<float> action(loaded.action_size(), NAN), again = action, scratch(loaded.scratch_size());
  const bool both_act = loaded.act(observation, action, scratch) == pb::Policy::Status::ok &&
                        embedded.act(observation, again) == pb::Policy::Status::ok;
  return both_act && action == again && std::abs(action.at(1)) <= 10 ? 0 : 1;
}
