pullback_test(envs USES pullback::envs SOURCES envs_test.cpp gymnasium_test.cpp
              DEFINES RECORDINGS="${CMAKE_CURRENT_SOURCE_DIR}/gymnasium.txt")
