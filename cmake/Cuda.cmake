# Enables CUDA on Linux, wherever nvcc 12 or later is found.
option(PULLBACK_CUDA "Build the CUDA back end if nvcc is found" ${PROJECT_IS_TOP_LEVEL})

set(has_toolkit OFF)
if(PULLBACK_CUDA AND NOT PULLBACK_LEAN AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  find_package(CUDAToolkit 12 QUIET)
  set(has_toolkit ${CUDAToolkit_FOUND})
endif()

if(has_toolkit)
  set(CMAKE_CUDA_ARCHITECTURES OFF CACHE STRING "GPU architectures to compile for, or OFF for the common ones")
  include(CheckLanguage)
  check_language(CUDA)
endif()

if(has_toolkit AND CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  set(PULLBACK_HAS_CUDA ON)
  # What a user's environment needs too. CMake 3.25.1 does not know nvcc's flag for C++20.
  set(PULLBACK_NVCC_FLAGS -std=c++20 -fmad=false)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.4)
    list(APPEND PULLBACK_NVCC_FLAGS --jump-table-density=50) # Or the interpreter's switch is a tree of branches
  endif()
  # Machine code for Ampere, Ada and Hopper, and PTX for the rest. CMake's own list would run the front end for each.
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(PULLBACK_NVCC_TARGETS -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_80,code=[sm_80,sm_90,compute_80])
  endif()
endif()
