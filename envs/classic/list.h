#pragma once

#include <pullback/envs/classic/acrobot.h>
#include <pullback/envs/classic/bandit.h>
#include <pullback/envs/classic/cart_pole.h>
#include <pullback/envs/classic/mountain_car.h>
#include <pullback/envs/classic/navigation.h>
#include <pullback/envs/classic/pendulum.h>
#include <pullback/envs/classic/point_mass.h>

// A row registers an environment for the CPU and for a GPU.
#define PULLBACK_CLASSIC_ENVIRONMENTS(X)                                                  \
  X(Acrobot, "swing a chain of two links up with a motor at its elbow")                   \
  X(Bandit, "find the best of five arms; a task is their chances")                        \
  X(CartPole, "balance a pole by pushing its cart left or right")                         \
  X(MountainCarContinuous, "rock a weak car out of a valley")                             \
  X(Navigation2D, "move to a hidden goal, which is the task")                             \
  X(Pendulum, "swing a rod upright with a weak motor")                                    \
  X(PointMass<2>, "steer through a gate in a wall; a task is the gate's place and width") \
  X(PointMass<3>, "the same, with the friction in the task too")
