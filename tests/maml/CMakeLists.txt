pullback_test(maml ON_EACH_DEVICE USES pullback::algos SOURCES episodes_test.cpp meta_gradient_test.cpp training_test.cpp)
pullback_test(maml_host USES pullback::algos pullback_test_allocations nlohmann_json::nlohmann_json
              SOURCES memory_test.cpp tabular_test.cpp DEFINES PROJECT_FOLDER="${PROJECT_SOURCE_DIR}")

# It enumerates every pair of trajectories, which takes too long without optimisation.
add_test(NAME maml_host.pairs COMMAND pullback_maml_host_test --gtest_also_run_disabled_tests --gtest_filter=*DISABLED*)
set_tests_properties(maml_host.pairs PROPERTIES LABELS optimised)
