# Header-only libraries. The system's come first, and a pinned release is fetched only where one is missing. Only
# their headers are looked for, and none of their own CMake runs, so a host project's packages, options and targets
# stay as they were.
include(FetchContent)

# Sets `result` to the folder of the release's sources.
function(pullback_fetch name url tag result)
  message(STATUS "pullback has no suitable ${name}, so it takes ${tag} from ${url}")
  FetchContent_Declare(pullback_${name} GIT_REPOSITORY ${url} GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(pullback_${name})
  FetchContent_GetProperties(pullback_${name} SOURCE_DIR source)
  set(${result} ${source} PARENT_SCOPE)
endfunction()

function(pullback_is_suitable result folder)
  file(STRINGS ${folder}/${library_HEADER} lines REGEX "${library_SAYS}")
  if(NOT lines)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# pullback_require(name target HEADER file SAYS regex GIT url tag folder) defines `target` for this project alone,
# unless the host has. The cache variable PULLBACK_<name>_HEADERS says where the headers are.
function(pullback_require name target)
  cmake_parse_arguments(PARSE_ARGV 2 library "" "HEADER;SAYS" "GIT")
  if(TARGET ${target})
    return()
  endif()
  find_path(PULLBACK_${name}_HEADERS ${library_HEADER} PATH_SUFFIXES eigen3 VALIDATOR pullback_is_suitable
            CMAKE_FIND_ROOT_PATH_BOTH)
  set(headers ${PULLBACK_${name}_HEADERS})
  if(NOT headers)
    list(POP_FRONT library_GIT url tag folder)
    pullback_fetch(${name} ${url} ${tag} source)
    set(headers ${source}/${folder})
  endif()
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${headers})
endfunction()

find_package(Threads REQUIRED)
# The kernels use the inside of Eigen 3.4 or 5, so they never take a host's Eigen3::Eigen, which may be any version.
# Older ones lack this function.
pullback_require(EIGEN pullback::eigen HEADER Eigen/src/Core/arch/Default/GenericPacketMathFunctions.h SAYS pexp_float
                 GIT https://gitlab.com/libeigen/eigen.git 3.4.0 .)
pullback_require(JSON nlohmann_json::nlohmann_json HEADER nlohmann/json.hpp SAYS "version 3\\.1[1-9]"
                 GIT https://github.com/nlohmann/json.git v3.11.2 single_include)
pullback_require(TOML tomlplusplus::tomlplusplus HEADER toml++/toml.h SAYS "TOMLPLUSPLUS_H"
                 GIT https://github.com/marzer/tomlplusplus.git v3.3.0 include)
pullback_require(PROTOZERO pullback::protozero HEADER protozero/version.hpp SAYS "PROTOZERO_VERSION_MAJOR 1"
                 GIT https://github.com/mapbox/protozero.git v1.7.1 include)
if(PULLBACK_CLI)
  pullback_require(CLI11 CLI11::CLI11 HEADER CLI/CLI.hpp SAYS "#pragma once"
                   GIT https://github.com/CLIUtils/CLI11.git v2.1.2 include)
endif()
