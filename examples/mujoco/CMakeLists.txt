# Builds against an installed pullback and MuJoCo, such as Debian's libmujoco-dev.
cmake_minimum_required(VERSION 3.25)
project(arm LANGUAGES C CXX)

find_package(pullback REQUIRED)
find_package(mujoco REQUIRED)
add_executable(arm main.cpp)
target_link_libraries(arm PRIVATE pullback::pullback mujoco::mujoco)
