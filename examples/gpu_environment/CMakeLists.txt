# Builds against an installed pullback.
cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 80 CACHE STRING "GPU architectures to compile for")
project(gpu_environment LANGUAGES CXX CUDA)

find_package(pullback REQUIRED COMPONENTS cli cuda)
add_executable(gpu_environment main.cu)
target_link_libraries(gpu_environment PRIVATE pullback::cli pullback::cuda)
