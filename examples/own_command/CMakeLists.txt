# Builds against an installed pullback.
cmake_minimum_required(VERSION 3.25)
project(own_command LANGUAGES CXX)

find_package(pullback REQUIRED COMPONENTS cli)
add_executable(own_command main.cpp)
target_link_libraries(own_command PRIVATE pullback::cli)
