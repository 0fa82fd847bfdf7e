pullback_test(algos USES pullback::algos
              SOURCES advantages_test.cpp policy_test.cpp ppo_loss_test.cpp ppo_test.cpp rollout_test.cpp)
