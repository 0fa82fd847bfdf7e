// Prints a line from each optional component that it was linked with.
#include <iostream>

#include <pullback/pullback.h>
#include <pullback/walker/walker.h>

namespace pb = pullback;

int main() {
#ifdef HAS_CUDA
  try {
    const std::string description = pb::Device::cuda().description();
    std::cout << "cuda: " << description << '\n';
  } catch (const pb::InputError& missing) {
    std::cout << "cuda: " << missing.what() << '\n';
  }
#endif
#ifdef HAS_WALKER
  pb::offer_walker();
  const pb::Envs walkers = pb::built_in_environment("BipedalWalker-v3").make(2);
  std::cout << "walker: " << describe(walkers.observations()) << '\n';
#endif
}
