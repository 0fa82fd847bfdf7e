# pullback::cuda defines Device::cuda(). A program that does not link it carries none of this.
set(kernels copy fused gemm indexed map plain random reduce wave)
list(TRANSFORM kernels REPLACE .+ ../../kernels/cuda/\\0.cu)
set(layouts block_layout lower_tasks map_code)
list(TRANSFORM layouts REPLACE .+ ../../kernels/cuda/\\0.cpp)
set(sources allocator.cpp backend.cpp context.cpp cublas.cpp graph.cpp schedule.cpp ${kernels} ${layouts}
            ../../envs/classic/cuda.cu)
if(NOT PULLBACK_HAS_CUDA)
  pullback_layer(cuda OWN_LIBRARY ABOVE envs SOURCES absent.cpp)
else()
  pullback_layer(cuda OWN_LIBRARY ABOVE envs USES CUDA::cudart_static ${CMAKE_DL_LIBS} SOURCES ${sources})
  target_compile_definitions(pullback_cuda PRIVATE PULLBACK_CUBLAS_NAME="libcublas.so.${CUDAToolkit_VERSION_MAJOR}"
                                                   PULLBACK_CUBLAS_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
  # Spills are reported, and fail the build with PULLBACK_WERROR.
  set(own_flags ${PULLBACK_NVCC_TARGETS} -lineinfo -Xfatbin=-compress-all -Xcompiler=-ffp-contract=off -Xptxas=--warn-on-spills
                $<$<BOOL:${PULLBACK_WERROR}>:-Werror=all-warnings>)
  target_compile_options(pullback_cuda PUBLIC "$<$<COMPILE_LANGUAGE:CUDA>:${PULLBACK_NVCC_FLAGS}>"
                                       PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${own_flags}>")
  set_target_properties(pullback_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Static)
endif()

# The tests build the same sources for their emulator.
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set_target_properties(pullback_cuda PROPERTIES PULLBACK_CUDA_SOURCES "${sources}")
