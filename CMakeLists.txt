cmake_minimum_required(VERSION 3.25)
project(pullback VERSION 0.1.0 LANGUAGES CXX)

# As part of another project, pullback builds only its library unless it is asked for more.
option(PULLBACK_CLI "Build the pullback program" ${PROJECT_IS_TOP_LEVEL})
option(PULLBACK_INSTALL "Provide rules to install pullback" ${PROJECT_IS_TOP_LEVEL})
include(CMakeDependentOption)
cmake_dependent_option(PULLBACK_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL} PULLBACK_CLI OFF)
cmake_dependent_option(PULLBACK_BENCHMARKS "Build the benchmarks too" ON PULLBACK_TESTS OFF)
cmake_dependent_option(PULLBACK_PYTHON "Build the Python module" OFF PULLBACK_CLI OFF)
option(PULLBACK_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
endif()

# Most of a small file's compile time goes to the standard library.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
# A shared library with a host's hidden visibility would export nothing.
if(BUILD_SHARED_LIBS AND CMAKE_CXX_VISIBILITY_PRESET)
  set(CMAKE_CXX_VISIBILITY_PRESET default)
endif()

include(cmake/Cuda.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(kernels)
add_subdirectory(engine)
add_subdirectory(autodiff)
add_subdirectory(nn)
add_subdirectory(envs)
add_subdirectory(envs/box2d)
add_subdirectory(engine/cuda)
add_subdirectory(algos)
add_subdirectory(runs)
add_subdirectory(bindings/c)
pullback_expose(bindings)
pullback_expose(pullback.h)
configure_file(cmake/version.h.in ${PULLBACK_INCLUDE_DIR}/pullback/version.h @ONLY)

if(PULLBACK_CLI)
  add_subdirectory(cli)
endif()
add_subdirectory(cli/mpi mpi)

if(PULLBACK_PYTHON)
  add_subdirectory(bindings/python python)
endif()

if(PULLBACK_INSTALL)
  include(cmake/Install.cmake)
endif()

if(PULLBACK_BENCHMARKS)
  add_subdirectory(bench)
endif()

if(PULLBACK_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
