if(NOT PULLBACK_HAS_WALKER)
  pullback_test(walker USES pullback::walker SOURCES absent_test.cpp)
  return()
endif()

find_package(Threads REQUIRED)
pullback_test(walker USES pullback::walker Threads::Threads SOURCES walker_test.cpp stump_tracks_test.cpp
              DEFINES RECORDINGS="${CMAKE_CURRENT_SOURCE_DIR}/gymnasium.txt")
