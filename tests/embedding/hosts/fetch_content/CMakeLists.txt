cmake_minimum_required(VERSION 3.25)
project(robot LANGUAGES C)

include(FetchContent)
FetchContent_Declare(pullback GIT_REPOSITORY ${URL} GIT_TAG release)
FetchContent_MakeAvailable(pullback)

add_executable(embed_c main.c)
target_link_libraries(embed_c PRIVATE pullback::c)
