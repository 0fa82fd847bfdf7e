cmake_minimum_required(VERSION 3.25)
project(pullback VERSION 0.1.0 LANGUAGES CXX)

option(PULLBACK_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(PULLBACK_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
endif()

include(cmake/Cuda.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(kernels)
add_subdirectory(engine)
add_subdirectory(autodiff)
add_subdirectory(nn)
add_subdirectory(envs)
add_subdirectory(walker)
add_subdirectory(cuda)
add_subdirectory(algos)
add_subdirectory(runs)
add_subdirectory(cli)

# Everything, for programs that include <pullback/pullback.h>.
pullback_expose(pullback.h)
add_library(pullback_library INTERFACE)
add_library(pullback::pullback ALIAS pullback_library)
target_link_libraries(pullback_library INTERFACE pullback::runs)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()

if(PULLBACK_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
