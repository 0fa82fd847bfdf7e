pullback_layer(algos ABOVE nn envs SOURCES
  action_head.cpp
  advantages.cpp
  ddpg.cpp
  means.cpp
  noise.cpp
  options.cpp
  policy.cpp
  ppo.cpp
  practice.cpp
  replay.cpp
  rollout.cpp
)
