# A user's project, which gets pullback from way.cmake.
cmake_minimum_required(VERSION 3.25)
project(game LANGUAGES C)

include(way.cmake)
add_executable(game game.c)
target_include_directories(game PRIVATE ${SNIPPETS} .)
target_compile_options(game PRIVATE -std=c99 -pedantic -Wall -Wextra -Werror)
target_link_libraries(game PRIVATE pullback::c)
