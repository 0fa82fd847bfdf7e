# Runs CUDA sources on the host. include/emulator.h says what that proves.
add_library(pullback_emulator SHARED block.cpp driver.cpp fiber.cpp launch.cpp memory.cpp pipeline.cpp runtime.cpp
                                     shared_memory.cpp streams.cpp work.cpp)
target_include_directories(pullback_emulator PUBLIC include)
# Kernels say `#pragma unroll`, and read floats as float4.
target_compile_options(pullback_emulator INTERFACE -Wno-unknown-pragmas -fno-strict-aliasing)
target_link_libraries(pullback_emulator PRIVATE ${CMAKE_DL_LIBS})

add_library(pullback_emulated_cublas SHARED cublas.cpp)
target_link_libraries(pullback_emulated_cublas PUBLIC pullback_emulator)

foreach(target pullback_emulator pullback_emulated_cublas)
  pullback_configure(${target})
  # Whole test suites pass through these loops, in debug builds too.
  target_compile_options(${target} PRIVATE -O2 -ftree-vectorize -fno-semantic-interposition)
endforeach()

pullback_test(emulator SOURCES cublas_test.cpp fault_test.cpp kernel_test.cpp runtime_test.cpp
              USES pullback_emulated_cublas)
