# Enables CUDA wherever nvcc is found.
option(PULLBACK_CUDA "Build the CUDA back end if nvcc is found" ON)

if(PULLBACK_CUDA)
  # Machine code for the oldest supported card, and PTX, which the driver compiles for any newer one.
  set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "GPU architectures to compile for")
  include(CheckLanguage)
  check_language(CUDA)
endif()

if(PULLBACK_CUDA AND CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  set(PULLBACK_HAS_CUDA ON)
endif()
