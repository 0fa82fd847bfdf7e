// The whole command line, with one more algorithm:
//
//   custom_agent train dqn CartPole-v1 --out pole && custom_agent eval pole
#include <pullback/cli/command_line.h>

#include "dqn.h"

int main(int argc, char** argv) {
  return pb::command_line(
      argc, argv,
      {.algorithms = {pb::named_agent<Dqn, DqnOptions>("dqn", "Double DQN, for discrete actions")},
       .presets = {{"dqn", "CartPole-v1",
                    // Epsilon stays high, so that replay keeps enough falls to learn from. With a tau of
                    // 0.1, Q runs to ten times the 100 that a state can be worth.
                    "steps = 80_000\nenvs = 16\nhidden = [256, 256]\nbatch = 64\n"
                    "lr = [5e-4, 0]\nepsilon = [1, 0.5]\ntau = 0.02"}}});
}
