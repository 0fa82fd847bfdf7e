pullback_test(envs USES pullback::envs SOURCES envs_test.cpp gymnasium_test.cpp)
target_compile_definitions(pullback_envs_test PRIVATE RECORDINGS="${CMAKE_CURRENT_SOURCE_DIR}/gymnasium.txt")
