cmake_minimum_required(VERSION 3.25)
project(game LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 11)
set(CMAKE_CXX_FLAGS "-ffast-math -fno-exceptions -fno-rtti")
add_compile_options(-Werror -Wfloat-equal)
# The host's own Eigen, which pullback must not take.
file(WRITE ${PROJECT_BINARY_DIR}/eigen/Eigen/Core "#error This is the host's Eigen\n")
add_library(eigen INTERFACE)
add_library(Eigen3::Eigen ALIAS eigen)
target_include_directories(eigen INTERFACE ${PROJECT_BINARY_DIR}/eigen)

function(describe_settings result)
  get_cmake_property(names VARIABLES)
  list(FILTER names INCLUDE REGEX "^(BUILD_|CMAKE_(BUILD_TYPE|CXX_(FLAGS|STANDARD$)|UNITY|POSITION|.*OUTPUT_DIRECTORY|INSTALL_))")
  foreach(name IN LISTS names)
    string(APPEND settings "${name}=${${name}}\n")
  endforeach()
  set(${result} "${settings}" PARENT_SCOPE)
endfunction()

describe_settings(before)
add_subdirectory(pullback)
describe_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "pullback changed the host's settings from\n${before}to\n${after}")
endif()

add_executable(embed embed/main.cpp)
target_compile_options(embed PRIVATE -fexceptions -frtti -Wno-float-equal)
target_link_libraries(embed PRIVATE pullback::pullback)

set_source_files_properties(embed_c/main.c PROPERTIES LANGUAGE CXX)
add_executable(embed_c embed_c/main.c)
target_link_libraries(embed_c PRIVATE pullback::c)

add_executable(embed_nan nan.cpp)
target_link_libraries(embed_nan PRIVATE pullback::c)
