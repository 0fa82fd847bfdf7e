# Builds against an installed pullback, with no C++ compiler.
cmake_minimum_required(VERSION 3.25)
project(embed_c LANGUAGES C)

find_package(pullback REQUIRED)
add_executable(embed_c main.c)
target_link_libraries(embed_c PRIVATE pullback::c)
