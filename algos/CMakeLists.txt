set(common advantages.cpp loss.cpp means.cpp parts/action_head.cpp parts/option.cpp parts/team.cpp policy_tensors.cpp
           ppo.cpp ppo/next_values.cpp ppo/options.cpp ppo/shuffler.cpp ppo/two_ranks.cpp rollout.cpp)
set(off_policy ddpg.cpp ddpg/options.cpp noise.cpp replay.cpp)
set(meta maml.cpp maml/adapt.cpp maml/baseline.cpp maml/objective.cpp maml/options.cpp maml/player.cpp maml/tasks.cpp
         maml/worker.cpp)
set(curricula curriculum.cpp spdl.cpp spdl/options.cpp spdl/step.cpp teacher.cpp)
pullback_layer(algos ABOVE nn envs GROUPS common off_policy meta curricula APART host_loop.cpp policy.cpp practice.cpp)
