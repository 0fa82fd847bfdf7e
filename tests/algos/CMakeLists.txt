# These run on test::device(), so any back end can link them.
pullback_test(algos ON_EACH_DEVICE USES pullback::algos
              SOURCES advantages_test.cpp ddpg_test.cpp host_loop_test.cpp policy_test.cpp ppo_loss_test.cpp ppo_networks_test.cpp
                      ppo_test.cpp replay_test.cpp rollout_test.cpp tensor_env_test.cpp)
pullback_test(algos_host USES pullback::algos pullback_test_allocations SOURCES allocations_test.cpp)
pullback_test(spdl USES pullback::algos nlohmann_json::nlohmann_json SOURCES spdl_reference_test.cpp teacher_test.cpp
              DEFINES SPDL_UPDATES="${CMAKE_CURRENT_SOURCE_DIR}/spdl_updates.json")
