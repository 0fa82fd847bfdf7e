pullback_test(envs USES pullback::envs nlohmann_json::nlohmann_json SOURCES envs_test.cpp gymnasium_test.cpp point_mass_test.cpp
              DEFINES RECORDINGS="${CMAKE_CURRENT_SOURCE_DIR}/gymnasium.txt" POINT_MASS="${CMAKE_CURRENT_SOURCE_DIR}/point_mass.json")
