set(common action_head.cpp advantages.cpp buffer.cpp encoder.cpp loss.cpp means.cpp)
set(on_policy ppo.cpp rollout.cpp)
set(off_policy ddpg.cpp noise.cpp off_policy.cpp replay.cpp sac.cpp)
set(meta maml.cpp maml/adapt.cpp maml/baseline.cpp maml/config.cpp maml/inner_loop.cpp maml/objective.cpp
         maml/options.cpp maml/sampler.cpp maml/tasks.cpp)
set(curricula curriculum.cpp spdl.cpp spdl/config.cpp spdl/options.cpp spdl/step.cpp spdl/weights_file.cpp teacher.cpp)
set(differentiable shac.cpp shac/setup.cpp)
set(playing algorithm.cpp collect.cpp evaluate.cpp)
# Their arithmetic runs in compiled plans.
pullback_layer(algos ALL_COLD ABOVE nn envs GROUPS common on_policy off_policy meta curricula differentiable playing
               APART evaluate_several.cpp host_loop.cpp options.cpp policy/act.cpp policy/import.cpp policy/migration.cpp
                     policy/read.cpp policy/snapshot.cpp policy/write.cpp ppo/setup.cpp registry.cpp registry_of_all.cpp vision.cpp)
