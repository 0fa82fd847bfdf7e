pullback_test(maml ON_EACH_DEVICE USES pullback::algos SOURCES episodes_test.cpp meta_gradient_test.cpp training_test.cpp)
pullback_test(maml_host AT_LENGTH USES pullback::algos pullback_test_allocations nlohmann_json::nlohmann_json
              SOURCES memory_test.cpp learning_test.cpp tabular_test.cpp DEFINES PROJECT_FOLDER="${PROJECT_SOURCE_DIR}")
set_tests_properties(maml_host.at_length PROPERTIES LABELS "optimised;slow")
