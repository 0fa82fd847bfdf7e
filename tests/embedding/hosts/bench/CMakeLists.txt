cmake_minimum_required(VERSION 3.25)
project(my_bench LANGUAGES CXX)

find_package(pullback REQUIRED COMPONENTS bench)
add_executable(my_bench own_kernels.cpp)
target_link_libraries(my_bench PRIVATE pullback::bench)
