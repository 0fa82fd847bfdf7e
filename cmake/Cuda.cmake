# Enables CUDA wherever nvcc 12 or later is found.
option(PULLBACK_CUDA "Build the CUDA back end if nvcc is found" ${PROJECT_IS_TOP_LEVEL})

if(PULLBACK_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()

if(PULLBACK_CUDA AND CUDAToolkit_FOUND)
  # Machine code for the oldest supported card, and PTX, which the driver compiles for any newer one.
  set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "GPU architectures to compile for")
  include(CheckLanguage)
  check_language(CUDA)
endif()

if(PULLBACK_CUDA AND CUDAToolkit_FOUND AND CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  set(PULLBACK_HAS_CUDA ON)
endif()
