# Builds against an installed pullback.
cmake_minimum_required(VERSION 3.25)
project(custom_op LANGUAGES CXX)

find_package(pullback REQUIRED)
add_executable(custom_op main.cpp)
target_link_libraries(custom_op PRIVATE pullback::pullback)
