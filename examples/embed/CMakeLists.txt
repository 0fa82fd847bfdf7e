# Builds against an installed pullback.
cmake_minimum_required(VERSION 3.25)
project(embed LANGUAGES CXX)

find_package(pullback REQUIRED)
add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE pullback::pullback)

add_executable(play play.cpp)
target_link_libraries(play PRIVATE pullback::pullback)
