// Plays with a policy that `embed` saved. It only acts, so it links none of the engine.
#include "score.h"

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: play FILE\n";
    return 2;
  }
  return plays_well(pullback::Policy::load(argv[1])) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
