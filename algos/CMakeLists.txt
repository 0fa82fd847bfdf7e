pullback_layer(algos ABOVE nn envs SOURCES action_head.cpp advantages.cpp means.cpp options.cpp policy.cpp ppo.cpp rollout.cpp)
