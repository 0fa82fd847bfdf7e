# pullback::cuda defines Device::cuda(). A program that does not link it carries none of this.
set(kernels copy gemm indexed map plain random reduce wave)
list(TRANSFORM kernels REPLACE .+ ../../kernels/cuda/\\0.cu)
set(sources allocator.cpp backend.cpp context.cpp cublas.cpp graph.cpp schedule.cpp ${kernels} ../../envs/classic/cuda.cu)
if(NOT PULLBACK_HAS_CUDA)
  pullback_layer(cuda OWN_LIBRARY ABOVE envs SOURCES absent.cpp)
else()
  pullback_layer(cuda OWN_LIBRARY ABOVE envs USES CUDA::cudart_static ${CMAKE_DL_LIBS} SOURCES ${sources})
  target_compile_definitions(pullback_cuda PRIVATE PULLBACK_CUBLAS_NAME="libcublas.so.${CUDAToolkit_VERSION_MAJOR}"
                                                   PULLBACK_CUBLAS_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
  # CMake 3.25.1 does not know nvcc's flag for C++20. Spills are reported, and fail the build with PULLBACK_WERROR.
  set(nvcc_flags -std=c++20 -fmad=false -lineinfo -Xcompiler=-ffp-contract=off -Xptxas=--warn-on-spills
                 $<$<BOOL:${PULLBACK_WERROR}>:-Werror=all-warnings>)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.4)
    list(APPEND nvcc_flags --jump-table-density=50) # Or the interpreter's switch is a tree of branches
  endif()
  target_compile_options(pullback_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_flags}>")
  set_target_properties(pullback_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Static)
endif()

# The tests build the same sources for their emulator.
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set_target_properties(pullback_cuda PROPERTIES PULLBACK_CUDA_SOURCES "${sources}")
