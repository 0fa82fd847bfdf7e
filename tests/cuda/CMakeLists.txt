# The back end's own sources, built by the host compiler against the emulator.
get_target_property(sources pullback_cuda PULLBACK_CUDA_SOURCES)
set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
add_library(pullback_emulated_cuda STATIC ${sources})
pullback_configure(pullback_emulated_cuda)
target_link_libraries(pullback_emulated_cuda PUBLIC pullback::envs pullback_emulator PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(pullback_emulated_cuda PRIVATE PULLBACK_CUBLAS_NAME="$<TARGET_FILE_NAME:pullback_emulated_cublas>"
                                                          PULLBACK_CUBLAS_FOLDER="$<TARGET_FILE_DIR:pullback_emulated_cublas>")
# A GPU's integers wrap round, and every test passes through these loops.
target_compile_options(pullback_emulated_cuda PRIVATE -O1 -fwrapv)
list(FILTER sources INCLUDE REGEX "\\.cu$")
set_source_files_properties(${sources} own_environment_test.cpp PROPERTIES COMPILE_OPTIONS "${PULLBACK_WATCH_FLAGS}")
# Unrolled, a product's sums stay in registers, where nothing watches them.
list(FILTER sources INCLUDE REGEX "/(fused|cuda)\\.cu$")
set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
# Otherwise each fmaf is a call.
include(CheckSourceRuns)
check_source_runs(CXX "int main() { return !__builtin_cpu_supports(\"fma\"); }" PULLBACK_HOST_HAS_FMA)
target_compile_options(pullback_emulated_cuda PRIVATE $<$<BOOL:${PULLBACK_HOST_HAS_FMA}>:-mfma>)
add_dependencies(pullback_emulated_cuda pullback_emulated_cublas)

# Every test that works on any device, and those that compare two.
get_property(shared_tests GLOBAL PROPERTY PULLBACK_DEVICE_TESTS)
pullback_test_objects(pullback_cuda_test_objects USES pullback::runs SOURCES cuda_device.cpp backend_test.cpp
                      fused_test.cpp training_test.cpp)
list(APPEND shared_tests pullback_cuda_test_objects)

# Those that need the emulator itself.
pullback_test_objects(pullback_emulated_only_objects USES pullback::runs pullback_emulator SOURCES custom_kernel_test.cpp 
                      own_environment_test.cpp schedule_test.cpp traffic_test.cpp)
set_source_files_properties(own_environment_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_property(SOURCE own_environment_test.cpp APPEND PROPERTY COMPILE_OPTIONS -fwrapv)  # It has kernels of its own.
add_executable(pullback_emulated_test)
target_link_libraries(pullback_emulated_test PRIVATE ${shared_tests} pullback_emulated_only_objects pullback_test_main pullback_emulated_cuda)

function(pullback_emulated_run name filter)
  add_test(NAME emulated.${name} COMMAND pullback_emulated_test --gtest_filter=${filter})
  set_tests_properties(emulated.${name} PROPERTIES ENVIRONMENT "${ARGN}")
endfunction()
set(kernel_suites *Kernel.*)
pullback_emulated_run(kernels ${kernel_suites} PULLBACK_CUDA_GEMM=own PULLBACK_CUDA_CACHE=off)
set(plan_suites Fused.*:Graphs.*:Pipelines.*:RandomPrograms.*:Training.*)
pullback_emulated_run(plans ${plan_suites})
# Training.* ties the GPU to the CPU, where this has learned already.
set(long_tests AtLength.*:AtFullSize.*:*.LearnsBothKinds*)
pullback_emulated_run(library -${kernel_suites}:${plan_suites}:OwnEnvironment.*:${long_tests} PULLBACK_EMULATE_NO_RACES=1)
set_tests_properties(emulated.library emulated.plans PROPERTIES LABELS optimised COST 30)
pullback_emulated_run(at_length ${long_tests} PULLBACK_CUDA_GEMM=own)
set_tests_properties(emulated.at_length PROPERTIES LABELS "optimised;slow")
pullback_emulated_run(gemm_by_cublas Gemm* PULLBACK_CUDA_GEMM=cublas PULLBACK_CUDA_CACHE=off)
pullback_emulated_run(training_unfused Training.* PULLBACK_CUDA_GEMM=cublas PULLBACK_CUDA_FUSION=off)
pullback_emulated_run(own_environment OwnEnvironment.*)
pullback_emulated_run(small_card Fused.PpoOfTheUsualWidth* PULLBACK_EMULATE=small_card)

add_executable(pullback_gpu_counts counts.cpp)
pullback_configure(pullback_gpu_counts)
target_link_libraries(pullback_gpu_counts PRIVATE pullback::runs pullback_emulated_cuda)
if(PULLBACK_WATCH_FLAGS)
  add_test(NAME cuda.counts COMMAND pullback_gpu_counts ${PROJECT_SOURCE_DIR}/bench/workloads/ppo-wide.toml)
  set_tests_properties(cuda.counts PROPERTIES LABELS "optimised;slow")
endif()

if(PULLBACK_HAS_CUDA)
  add_executable(pullback_cuda_test)
  target_link_libraries(pullback_cuda_test PRIVATE ${shared_tests} pullback_test_main pullback::cuda)
  add_test(NAME cuda COMMAND pullback_cuda_test)
  set_tests_properties(cuda PROPERTIES SKIP_RETURN_CODE 77)
endif()

# The two programs again, on the emulator.
add_executable(pullback_emulated)
target_link_libraries(pullback_emulated PRIVATE pullback_main pullback_emulated_cuda)
add_test(NAME cuda.programs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs_test.sh $<TARGET_FILE:pullback> $<TARGET_FILE:pullback_emulated>)

if(NOT PULLBACK_BENCHMARKS)
  return()
endif()
get_target_property(sources pullback_bench_harness PULLBACK_CUDA_SOURCES)
set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
add_executable(pullback_emulated_bench ${sources})
pullback_configure(pullback_emulated_bench)
target_compile_options(pullback_emulated_bench PRIVATE -O1)
target_link_libraries(pullback_emulated_bench PRIVATE pullback_bench_main pullback_own_kernels pullback_emulated_cuda)
add_test(NAME cuda.rehearsal COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/rehearsal_test.sh ${PROJECT_SOURCE_DIR} $<TARGET_FILE:pullback_emulated>
                                     $<TARGET_FILE:pullback_emulated_test> $<TARGET_FILE:pullback_emulated_bench>)
set_tests_properties(cuda.rehearsal PROPERTIES LABELS "optimised;slow")
