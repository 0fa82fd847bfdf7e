pullback_layer(algos ABOVE nn envs SOURCES
  action_head.cpp
  advantages.cpp
  curriculum.cpp
  ddpg.cpp
  maml.cpp
  maml/baseline.cpp
  maml/objective.cpp
  maml/options.cpp
  maml/player.cpp
  maml/tasks.cpp
  maml/worker.cpp
  means.cpp
  noise.cpp
  options.cpp
  policy_tensors.cpp
  ppo.cpp
  practice.cpp
  replay.cpp
  rollout.cpp
  spdl.cpp
  spdl/options.cpp
  spdl/step.cpp
  teacher.cpp
  APART policy.cpp
)
