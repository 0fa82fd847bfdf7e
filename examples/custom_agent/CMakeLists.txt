# Builds against an installed pullback.
cmake_minimum_required(VERSION 3.25)
project(custom_agent LANGUAGES CXX)

find_package(pullback REQUIRED COMPONENTS cli)
add_executable(custom_agent main.cpp)
target_link_libraries(custom_agent PRIVATE pullback::cli)
